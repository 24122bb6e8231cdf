"""Weekly meal plans."""

import datetime as dt
from typing import Annotated, Any, Literal, get_args

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict

from thoughtline import InvalidInput, Memory
from thoughtline.plugin import Record, Rows
from thoughtline_lifestyle.days import WEEKDAYS, day, monday_of, weekday
from thoughtline_lifestyle.declaration import Named, Week, plugin
from thoughtline_lifestyle.entry import READERS, REVISERS, parse_record
from thoughtline_lifestyle.meals.recipes import Recipe
from thoughtline_lifestyle.meals.servings import GivenServings, Servings, servings_range
from thoughtline_lifestyle.search import folded

Course = Literal["breakfast", "brunch", "lunch", "snack", "dinner", "supper", "dessert"]


@plugin.table("meals", parent="recipe_id")
class Meal(Record, frozen=True):
    date: dt.date
    meal: Course = "dinner"
    recipe_id: str | None = None
    dish: str | None = None
    servings: Servings | None = None
    """Defaults to the recipe's servings."""
    notes: str | None = None

    def __post_init__(self) -> None:
        if not (self.recipe_id or self.dish):
            raise InvalidInput(f"The {self.meal} on {self.date} needs a recipe or a dish. Add one.")


def _most_servings(given: Any, name: str) -> Any:
    """For a range of guests, plan for the most."""
    servings, up_to = servings_range(given)
    return up_to or servings


def _revised(rows: Rows, meal: Meal, changes: dict[str, Any]) -> dict[str, Any]:
    """A new dish replaces the recipe, and the reverse. A weekday is one of the meal's own week."""
    given = {{"day": "date", "recipe_id": "recipe"}.get(n, n): v for n, v in changes.items()}
    if (number := weekday(str(given.get("date")))) is not None:
        given["date"] = meal.date + dt.timedelta(number - meal.date.weekday())
    if given.get("recipe"):
        return {"dish": None} | given
    if given.get("dish") and "recipe" not in given:
        is_recipe = folded(str(given["dish"])) in (folded(each.name) for each in rows.all(Recipe))
        return given | ({"recipe": given["dish"], "dish": None} if is_recipe else {"recipe": None})
    return given


READERS[Meal, "servings"] = _most_servings
REVISERS[Meal] = _revised


class Wish(Struct, forbid_unknown_fields=True):
    day: Annotated[str, Meta(description="A weekday or a date.")]
    meal: Annotated[str, Meta(description=", ".join(get_args(Course)))] = "dinner"
    recipe: Named | None = None
    dish: Annotated[str, Meta(description="For a meal without a recipe.")] | None = None
    servings: GivenServings | None = None
    notes: str | None = None


class PlannedMeal(Struct):
    id: str
    date: dt.date
    weekday: str
    meal: Course
    dish: str
    recipe_id: str | None
    servings: float | None
    notes: str | None
    described_as: str | UnsetType = UNSET
    """The dish that was given as well as the recipe."""


class MealPlan(Struct):
    week: dt.date
    meals: list[PlannedMeal]
    replaced: int | None = None
    """How many previously planned meals were removed."""


@plugin.operation("alters", "POST /meal-plan", toolset="meals")
def create_meal_plan(
    memory: Memory,
    meals: Annotated[list[Wish], Meta(max_length=200)],
    week: Week | None = None,
    replace: bool = True,
) -> MealPlan:
    """Plan a week's meals. They replace its whole plan: to add to it, turn replace off."""
    dated = (wish.day for wish in meals if weekday(wish.day) is None)
    monday = monday_of(week or next(dated, None))
    with plugin.change(memory, "create_meal_plan") as rows:
        earlier = _of_week(rows, monday) if replace else []
        for old in earlier:
            rows.remove(old)
        for wish in meals:
            given = {name: value for name, value in asdict(wish).items() if name != "day"}
            rows.add(parse_record(rows, Meal, given | {"date": _date(wish, monday)}))
        return MealPlan(monday, plan_of(rows, monday).meals, len(earlier) or None)


@plugin.operation("reads", "GET /meal-plan", toolset="meals")
def get_meal_plan(memory: Memory, week: Week | None = None) -> MealPlan:
    """The meals of this week, or of another."""
    with plugin.read(memory) as rows:
        return plan_of(rows, monday_of(week))


def plan_of(rows: Rows, monday: dt.date) -> MealPlan:
    meals = sorted(_of_week(rows, monday), key=lambda m: (m.date, get_args(Course).index(m.meal)))
    return MealPlan(monday, [_planned(rows, each) for each in meals])


def _planned(rows: Rows, meal: Meal) -> PlannedMeal:
    recipe = rows.get(Recipe, meal.recipe_id) if meal.recipe_id else None
    return PlannedMeal(
        id=meal.id,
        date=meal.date,
        weekday=WEEKDAYS[meal.date.weekday()],
        meal=meal.meal,
        dish=recipe.name if recipe else str(meal.dish),
        recipe_id=meal.recipe_id,
        servings=meal.servings or (recipe.servings if recipe else None),
        notes=meal.notes,
        described_as=meal.dish if recipe and meal.dish else UNSET,
    )


def _of_week(rows: Rows, monday: dt.date) -> list[Meal]:
    return [each for each in rows.all(Meal) if 0 <= (each.date - monday).days < 7]


def _date(wish: Wish, monday: dt.date) -> dt.date:
    if (number := weekday(wish.day)) is not None:
        return monday + dt.timedelta(number)
    if not 0 <= ((found := day(wish.day, "day")) - monday).days < 7:
        raise InvalidInput(f"{found} is not in the week from {monday}. Plan one week at a time.")
    return found
