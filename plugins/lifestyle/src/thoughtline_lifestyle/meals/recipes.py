"""Stores and searches recipes."""

from typing import Annotated

from msgspec import Meta, Struct

from thoughtline import Memory
from thoughtline_lifestyle.declaration import Changes, Limit, Named, plugin
from thoughtline_lifestyle.entry import READERS, REFERENCES, add, update_record
from thoughtline_lifestyle.meals.ingredients import Ingredient, ingredients, is_called
from thoughtline_lifestyle.search import NamedRecord, among, contains, find_one, folded

Servings = Annotated[float, Meta(gt=0, le=10_000)]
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

    @property
    def detail(self) -> str | None:
        return self.cuisine


REFERENCES["recipe"] = Recipe
READERS[Recipe, "ingredients"] = ingredients


class Recipes(Struct):
    recipes: list[Recipe]
    total: int


@plugin.operation("adds", "POST /recipes", toolset="meals")
def add_recipe(
    memory: Memory,
    name: str,
    servings: Servings,
    ingredients: Lines,
    instructions: list[str] | None = None,
    cuisine: str | None = None,
    tags: list[str] | None = None,
    minutes: Minutes | None = None,
    notes: str | None = None,
) -> Recipe:
    """Record a recipe, with its ingredients for that many servings."""
    how = {"servings": servings, "ingredients": ingredients, "instructions": instructions}
    about = {"cuisine": cuisine, "tags": tags, "minutes": minutes, "notes": notes}
    return add(memory, "add_recipe", Recipe, name=name, **how, **about)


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
            and among(tag, each.tags)
            and (not ingredient or any(is_called(it, ingredient) for it in each.ingredients))
        ]
    return Recipes(sorted(found, key=lambda each: folded(each.name))[:limit], len(found))


@plugin.operation("alters", "PATCH /recipes/{recipe}", toolset="meals")
def update_recipe(memory: Memory, recipe: Named, changes: Changes) -> Recipe:
    """Change the fields that add_recipe takes. A list replaces the whole list."""
    with plugin.change(memory, "update_recipe") as rows:
        return update_record(rows, find_one(rows, Recipe, recipe), changes)
