"""The lifestyle plugin: ingredient lines, meal plans and the shopping list."""

import pytest

from thoughtline import InvalidInput

pytestmark = pytest.mark.on("sqlite")

WEEK = "2027-03-01"


@pytest.fixture
def call(lifestyle_tool):
    return lifestyle_tool


@pytest.fixture
def read(call):
    return lambda *lines: call("add_recipe", name="R", servings=2, ingredients=lines)["ingredients"]


@pytest.fixture
def shop(call):
    """Plan a recipe for two from each list of lines, and return the shopping list."""

    def items(*recipes, servings=2):
        ids = [call("add_recipe", name="R", servings=2, ingredients=it)["id"] for it in recipes]
        meals = [{"day": "mon", "recipe": id, "servings": servings} for id in ids]
        call("create_meal_plan", week=WEEK, meals=meals)
        return call("generate_shopping_list", week=WEEK)["items"]

    return items


def amounts(records):
    return [(each["quantity"], each["unit"], each["name"]) for each in records]


def test_a_line_gives_its_amount_and_what_to_buy(read):
    expected = {
        "4 bone-in, skin-on chicken thighs": (4, None, "bone-in skin-on chicken thighs"),
        "1 cup peeled, diced potatoes": (1, "cup", "potatoes"),
        "2 ripe, firm pears, cored": (2, None, "ripe firm pears"),
        "100 g pumpkin seed, toasted": (100, "g", "pumpkin seed"),
        "500 g minced beef": (500, "g", "minced beef"),
        "3 tbsp butter melted": (3, "tbsp", "butter"),
        "spaghetti 200g": (200, "g", "spaghetti"),
        "leeks: 2 stalks, washed": (2, "stalk", "leeks"),
        "poppy seeds 2 tsp": (2, "tsp", "poppy seeds"),
        "2 (5-ounce cans) tuna": (10, "oz", "tuna"),
        "2 whole cloves garlic": (2, "clove", "garlic"),
        "eggs x3": (3, None, "eggs"),
        "Juice of 1 lemon": (1, None, "lemon"),
        "Grated zest and juice of half a lime": (0.5, None, "lime"),
        "one and a half cups milk": (1.5, "cup", "milk"),
        "a cup and a half of rice": (1.5, "cup", "rice"),
        "half a dozen eggs": (6, None, "eggs"),
        "1 cup plus 4 tablespoons oil": (1.25, "cup", "oil"),
        "900g/1lb 15oz plums": (900, "g", "plums"),
        "▢ 2 tablespons honey\u2063": (2, "tbsp", "honey"),
        "1. Pinch of salt": (1, "pinch", "salt"),
        "4 (6 oz) cod fillets": (4, None, "cod fillets"),
        "2 (9-inch) pie crusts": (2, None, "pie crusts"),
        "2 T-bone steaks": (2, None, "T-bone steaks"),
        "500 g 00 flour": (500, "g", "00 flour"),
        "half and half": (None, None, "half and half"),
        "rice, naan, chutney, to serve": (None, None, "rice, naan, chutney"),
    }
    found = read(*expected)
    assert dict(zip(expected, amounts(found), strict=True)) == expected
    assert found[1]["note"] == "peeled, diced" and not any("warning" in each for each in found)


def test_a_range_keeps_both_ends(read):
    found = read("200g-250g pasta", "500 g to 1 kg beef", "¼–½ tsp salt", "two or three leeks")
    assert [(each["at_least"], each["quantity"], each["unit"]) for each in found] == [
        (200, 250, "g"),
        (0.5, 1, "kg"),
        (0.25, 0.5, "tsp"),
        (2, 3, None),
    ]


def test_an_unclear_line_is_kept_as_written_and_says_so(read):
    lines = [
        "2 eggs plus 1 yolk",
        "2 eggs, 1 cup milk",
        "2 eggs, milk, flour",
        "1 tsp salt and 1/2 tsp pepper",
        "1 tsp each cumin and paprika",
        "2-15 oz cans beans",
        "4-6 oz salmon fillets",
        "2 1/4-ounce packets yeast",
        "1 500 g flour",
        "75 g pasta per person",
        "3 cm ginger",
        "Eggs 3",
        "1 head, small lettuce",
        "stock, about 2 cups",
    ]
    for line, found in zip(lines, read(*lines), strict=True):
        assert (found["name"], found["quantity"]) == (line, None)
        assert found["warning"].startswith("Kept as written")


def test_a_number_with_two_readings_is_a_question(read):
    for line, choices in ("1,500 g flour", "1500 or 1.5"), ("11/2 cups flour", "1 1/2 or 5.5"):
        with pytest.raises(InvalidInput, match=rf"{line}.*{choices}\?"):
            read(line)


def test_pasted_lines_are_each_an_ingredient_and_a_heading_is_not_bought(shop):
    found = shop(["For the batter:\r\n- 200 g flour\r\n\r\n- 2 eggs\r\n- 1 cup milk"], servings=4)
    assert amounts(found) == [(4, None, "eggs"), (400, "g", "flour"), (2, "cup", "milk")]


def test_one_product_is_one_line_however_it_is_written(shop):
    found = shop(
        ["3 garlic cloves", "1 bay leaf", "2 celery ribs", "1 cup chopped onions", "1 red chilli"],
        ["2-3 cloves garlic", "2 bay leaves", "1 stick celery", "1 cup onion", "2 red chilies"],
    )
    assert amounts(found) == [
        (3, None, "bay leaf"),
        (3, "stalk", "celery"),
        (6, "clove", "garlic"),
        (2, "cup", "onions"),
        (3, None, "red chilli"),
    ]
    assert found[2]["at_least"] == 5


def test_different_products_stay_apart(shop):
    lines = ["1 cup ice", "1 cup icing", "1 tsp pepper", "1 cup peppers"]
    assert len(shop([*lines, "1 lb tomatoes", "1 (14 oz) can tomatoes"])) == 6


def test_cans_and_counted_things_are_bought_whole(shop):
    recipes = ["1 (14 oz) can tomatoes", "Juice of 1 lemon"], ["1 can (14 oz) tomatoes"]
    lemon, tomatoes = shop(*recipes, servings=2.5)
    assert (lemon["quantity"], lemon["needed"], lemon["notes"]) == (2, 1.25, ["juice"])
    assert (tomatoes["quantity"], tomatoes["buy"]) == (35, "3 x 14 oz can")


def test_the_list_says_how_often_an_unclear_line_is_needed(shop):
    (line,) = shop(["2 eggs plus 1 yolk"], servings=3)
    assert line["name"] == "2 eggs plus 1 yolk" and "1.5 x" in line["warning"]


def test_ingredients_as_the_first_release_stored_them_are_scaled_and_added_up(shop):
    stored = [
        {"name": "bone-in", "quantity": 4, "note": "skin-on chicken thighs"},
        {"name": "garlic cloves", "quantity": 3},
        {"name": "g-250g pasta", "quantity": 200},
        {"name": "Juice of 1 lemon"},
        {"name": "2 tins 3 jars", "quantity": 1},
    ]
    unclear, *found = shop(stored, ["1 clove garlic"], servings=4)
    assert unclear["quantity"] == 2 and "not scaled" in unclear["warning"]
    assert amounts(found) == [
        (8, None, "bone-in skin-on chicken thighs"),
        (8, "clove", "garlic"),
        (2, None, "lemon"),
        (500, "g", "pasta"),
    ]


def test_a_recipe_for_a_range_is_scaled_only_outside_it(call):
    stew = call("add_recipe", name="Stew", servings="Serves 4–6", ingredients=["600 g beef"])
    assert (stew["servings"], stew["servings_up_to"]) == (4, 6)
    for servings, grams in (None, 600), (5, 600), (2, 300), (9, 900), ("10-12", 1200):
        meal = {"day": WEEK, "recipe": "stew", "servings": servings}
        call("create_meal_plan", meals=[meal])
        assert call("generate_shopping_list", week=WEEK)["items"][0]["quantity"] == grams
    for given, stored in ("six to eight", (6, 8)), (3, (3, None)):
        stew = call("update_recipe", recipe="stew", changes={"servings": given})
        assert (stew["servings"], stew["servings_up_to"]) == stored
    for given in ("6-4", "lots", "makes 12 muffins", "2 cups", "2 adults and 2 children"):
        with pytest.raises(InvalidInput, match="like 4, or 4-6"):
            call("update_recipe", recipe="stew", changes={"servings": given})


def test_brunch_comes_between_breakfast_and_lunch(call):
    meals = [{"day": WEEK, "meal": meal, "dish": "Eggs"} for meal in ("lunch", "Brunch", "bre")]
    planned = call("create_meal_plan", meals=meals)["meals"]
    assert [each["meal"] for each in planned] == ["breakfast", "brunch", "lunch"]


def test_a_changed_meal_shows_in_the_plan_and_the_list(call):
    call("add_recipe", name="Stew", servings=2, ingredients=["1 lb beef"])
    call("add_recipe", name="Fish pie", servings=2, ingredients=["1 lb cod"])
    id = call("create_meal_plan", meals=[{"day": WEEK, "recipe": "stew"}])["meals"][0]["id"]
    for changes, dish, bought in [
        ({"dish": "Takeaway"}, "Takeaway", []),
        ({"recipe": "stew"}, "Stew", ["beef"]),
        ({"dish": "fish pie"}, "Fish pie", ["cod"]),
        ({"dish": "Fish"}, "Fish", []),
        ({"day": "friday", "recipe": "pie"}, "Fish pie", ["cod"]),
    ]:
        reply = call("update_meals_record", id=id, changes=changes)
        (meal,) = call("get_meal_plan", week=WEEK)["meals"]
        assert meal["dish"] == reply.get("recipe", reply["dish"]) == dish
        items = call("generate_shopping_list", week=WEEK)["items"]
        assert [each["name"] for each in items] == bought
    assert meal["date"] == "2027-03-05"


def test_one_ingredient_is_added_or_removed_and_the_others_stay(call):
    lines = ["1 cup sugar", "2 tbsp sugar", "2 eggs", "3 garlic cloves"]
    call("add_recipe", name="Cake", servings=8, ingredients=lines)

    def update(ingredients):
        return call("update_recipe", recipe="cake", changes={"ingredients": ingredients})

    with pytest.raises(InvalidInput, match="Which one"):
        update({"remove": "sugar"})
    reply = update({"remove": ["2 tbsp sugar", "eggs"], "add": "3 eggs"})
    assert [each["quantity"] for each in reply["ingredients"]] == [1, 3, 3]
    assert call("search_recipes", ingredient="garlic cloves")["total"] == 1
    assert call("search_recipes", ingredient="cloves")["total"] == 0
    assert len(update(["1 lemon"])["dropped"]["ingredients"]) == 3
