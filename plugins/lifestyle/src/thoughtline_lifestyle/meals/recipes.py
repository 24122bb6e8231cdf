"""Stores and searches recipes."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, convert

from thoughtline import InvalidInput, Memory
from thoughtline_lifestyle.declaration import Changes, Limit, Named, plugin
from thoughtline_lifestyle.entry import (
    READERS,
    REFERENCES,
    REVISERS,
    add,
    update_record,
    update_reply,
)
from thoughtline_lifestyle.meals.ingredients import Ingredient, ingredients, is_called
from thoughtline_lifestyle.meals.servings import GivenServings, Servings, servings_range
from thoughtline_lifestyle.search import NamedRecord, contains, find_one, folded, stems

Minutes = Annotated[int, Meta(ge=0, le=1_000_000)]
Lines = Annotated[list[str | Ingredient], Meta(description='Each like "500 g flour, sifted".')]


@plugin.table("recipes")
class Recipe(NamedRecord, frozen=True):
    noun, listed_by = "recipe", "search_recipes"
    is_person = False

    servings: Servings
    ingredients: list[Ingredient] = []
    instructions: list[str] = []
    cuisine: str | None = None
    tags: list[str] = []
    minutes: Minutes | None = None
    notes: str | None = None
    servings_up_to: Servings | None = None
    """Set if the recipe serves a range, such as 4-6. `servings` is then the lower end."""

    def __post_init__(self) -> None:
        if self.servings_up_to and self.servings_up_to < self.servings:
            raise InvalidInput("servings_up_to is below servings. Give servings like 4-6.")

    @property
    def detail(self) -> str | None:
        return self.cuisine

    def scale_for(self, servings: float) -> float:
        """The factor for the ingredients. Within the recipe's range of servings, it is 1."""
        return servings / min(max(servings, self.servings), self.servings_up_to or self.servings)


class UpdatedRecipe(Recipe, frozen=True):
    dropped: dict[str, Any] | UnsetType = UNSET
    """The list entries and notes that the recipe lost."""


def _with_range(given: dict[str, Any]) -> dict[str, Any]:
    if "servings" not in given:
        return given
    servings, up_to = servings_range(given["servings"])
    return {"servings_up_to": up_to} | given | {"servings": servings}


REFERENCES["recipe"] = Recipe
READERS[Recipe, "ingredients"] = ingredients
REVISERS[Recipe] = lambda rows, recipe, changes: _with_range(changes)


class Recipes(Struct):
    recipes: list[Recipe]
    total: int


@plugin.operation("adds", "POST /recipes", toolset="meals")
def add_recipe(
    memory: Memory,
    name: str,
    servings: GivenServings,
    ingredients: Lines,
    instructions: list[str] | None = None,
    cuisine: str | None = None,
    tags: list[str] | None = None,
    minutes: Minutes | None = None,
    notes: str | None = None,
) -> Recipe:
    """Record a recipe, with its ingredients for that many servings. Check any warning."""
    how = {"servings": servings, "ingredients": ingredients, "instructions": instructions}
    about = {"cuisine": cuisine, "tags": tags, "minutes": minutes, "notes": notes}
    return add(memory, "add_recipe", Recipe, name=name, **_with_range(how), **about)


@plugin.operation("reads", "GET /recipes", toolset="meals")
def search_recipes(
    memory: Memory,
    query: str | None = None,
    cuisine: str | None = None,
    tag: str | None = None,
    ingredient: str | None = None,
    limit: Limit = 20,
) -> Recipes:
    """Find recipes by words of their name, by cuisine, by tag or by ingredient."""
    with plugin.read(memory) as rows:
        found = [
            each
            for each in rows.all(Recipe)
            if contains(query, each.name, each.cuisine, *each.tags)
            and contains(cuisine, each.cuisine)
            and (not tag or stems(tag) in map(stems, each.tags))
            and (not ingredient or any(is_called(it, ingredient) for it in each.ingredients))
        ]
    return Recipes(sorted(found, key=lambda each: folded(each.name))[:limit], len(found))


@plugin.operation("alters", "PATCH /recipes/{recipe}", toolset="meals")
def update_recipe(memory: Memory, recipe: Named, changes: Changes) -> UpdatedRecipe:
    """Change the fields that add_recipe takes. Changing servings does not scale the ingredients."""
    with plugin.change(memory, "update_recipe") as rows:
        before = find_one(rows, Recipe, recipe)
        reply = update_reply(rows, before, update_record(rows, before, changes))
    return convert(reply, UpdatedRecipe)
