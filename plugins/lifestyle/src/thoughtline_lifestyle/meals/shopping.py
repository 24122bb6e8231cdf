"""Builds the shopping list for a week's meal plan."""

import datetime as dt
from collections import defaultdict
from math import ceil
from typing import NamedTuple

from msgspec import UNSET, Struct, UnsetType

from thoughtline import Memory
from thoughtline_lifestyle.days import monday_of
from thoughtline_lifestyle.declaration import Week, plugin
from thoughtline_lifestyle.meals import units
from thoughtline_lifestyle.meals.ingredients import normalised
from thoughtline_lifestyle.meals.lines import HEADING, Ingredient
from thoughtline_lifestyle.meals.names import product
from thoughtline_lifestyle.meals.plans import plan_of
from thoughtline_lifestyle.meals.recipes import Recipe


class Purchase(Struct):
    name: str
    quantity: float | None
    unit: str | None
    recipes: list[str]
    needed: float | UnsetType = UNSET
    """The exact amount, if `quantity` is rounded up to whole things."""
    at_least: float | UnsetType = UNSET
    """The lower end, if a recipe gives a range."""
    buy: str | UnsetType = UNSET
    """The containers that hold the quantity, such as "2 x 14 oz can"."""
    notes: list[str] | UnsetType = UNSET
    warning: str | UnsetType = UNSET


class ShoppingList(Struct):
    week: dt.date
    items: list[Purchase]
    without_recipe: list[str]
    """The dishes that the list does not cover."""


class _Need(NamedTuple):
    ingredient: Ingredient
    scale: float
    recipe: str


@plugin.operation("reads", "GET /shopping-list", toolset="meals")
def generate_shopping_list(memory: Memory, week: Week | None = None) -> ShoppingList:
    """What to buy for a week's meal plan, scaled to the planned servings."""
    with plugin.read(memory) as rows:
        plan = plan_of(rows, monday_of(week))
        cooked = [(meal, rows.get(Recipe, meal.recipe_id)) for meal in plan.meals if meal.recipe_id]
    needs = defaultdict(list)
    for meal, recipe in cooked:
        scale = recipe.scale_for(meal.servings or recipe.servings)
        for it in map(normalised, recipe.ingredients):
            if it.warning != HEADING:
                needs[_line_of(it)].append(_Need(it, scale, recipe.name))
    items = [_purchase(needs[line]) for line in sorted(needs)]
    uncovered = {meal.id for meal, recipe in cooked if not recipe.ingredients}
    without = [meal.dish for meal in plan.meals if not meal.recipe_id or meal.id in uncovered]
    return ShoppingList(plan.week, items, without)


def _line_of(it: Ingredient) -> tuple[object, ...]:
    """A key that is equal for ingredients that share a line of the list, and sorts the lines."""
    dimension = units.dimension(it.unit) or ""
    # A cup of peppers is a vegetable, and a spoon of pepper a spice.
    is_vegetable = bool(dimension or not it.quantity) and it.name.lower().endswith("peppers")
    container = units.dimension(it.container or None) or ""
    name = (it.name,) if it.warning else product(it.name)
    return name, it.quantity is None, dimension != "volume", dimension, container, is_vegetable


def _purchase(needs: list[_Need]) -> Purchase:
    first = needs[0].ingredient
    line = Purchase(first.name, None, first.unit, [*dict.fromkeys(need.recipe for need in needs)])
    line.notes = [*dict.fromkeys(it.note for it, _, _ in needs if it.note)] or UNSET
    if first.warning:
        times = _rounded(sum(need.scale for need in needs))
        line.warning = f"{first.warning} The plan needs this line {times:g} x."
    if first.quantity is None:
        return line
    most, line.unit = units.total([((it.quantity or 0) * by, it.unit) for it, by, _ in needs])
    lower_ends = [((it.at_least or it.quantity or 0) * by, it.unit) for it, by, _ in needs]
    least, _ = units.total(lower_ends)
    line.quantity = _rounded(most)
    if not units.is_measure(line.unit) and line.quantity % 1:
        line.needed, line.quantity = line.quantity, ceil(line.quantity)
    line.at_least = _rounded(least) if least < most else UNSET
    line.buy = _containers(needs) or UNSET
    return line


def _containers(needs: list[_Need]) -> str:
    counts: dict[str, float] = defaultdict(float)
    for it, scale, _ in needs:
        if it.container and it.container_size and it.quantity:
            size = f"{it.container_size:g} {it.unit} {needs[0].ingredient.container}"
            counts[size] += it.quantity * scale / it.container_size
    return ", ".join(f"{ceil(_rounded(count))} x {size}" for size, count in counts.items())


def _rounded(amount: float) -> float:
    return round(amount, 3) or amount
