"""The lifestyle plugin: finding a record, and changing a part of one."""

import pytest

from thoughtline import InvalidInput, NotFound

pytestmark = pytest.mark.on("sqlite")


@pytest.fixture
def call(lifestyle_tool):
    return lifestyle_tool


def names(records):
    return [each["name"] for each in records]


@pytest.fixture
def sarahs(call):
    call("add_professional_contact", name="Sarah")
    reach = {"email": "Sarah.Chen@acme.com", "phone": "+1 (555) 010-2233"}
    call("add_professional_contact", name="Sarah Chen", company="Acme", **reach)
    reach = {"email": "chen@acme.com", "phone": "020 7946 0958"}
    call("add_professional_contact", name="Sarah O’Neil", company="Globex", **reach)


def test_a_first_name_that_several_people_have_is_a_question(call, sarahs):
    with pytest.raises(InvalidInput, match=r"3 records: Sarah \(id .*Chen \(Acme.*Which one"):
        call("log_interaction", contact="sarah", summary="Call")


def test_a_contact_is_named_by_an_address_or_with_a_company(call, sarahs):
    for given, name in {
        "sarah.chen@ACME.com": "Sarah Chen",
        "Sarah <chen@acme.com>": "Sarah O’Neil",
        "555.010.2233": "Sarah Chen",
        "+44 (0)20 7946 0958": "Sarah O’Neil",
        "Sarah at Globex": "Sarah O’Neil",
        "sarah o'neil": "Sarah O’Neil",
    }.items():
        assert call("get_contact_history", contact=given)["contact"]["name"] == name, given
    for given in ("sarah@acme.com", "555-010-2234", "Acme", "Sarah at Initech"):
        with pytest.raises(NotFound):
            call("get_contact_history", contact=given)


def test_a_search_compares_phone_numbers_by_digits_and_email_addresses_whole(call, sarahs):
    for query, found in {
        "555-010-2233": ["Sarah Chen"],
        "sarah 5550102233": ["Sarah Chen"],
        "0044 20 7946 0958": ["Sarah O’Neil"],
        "555-010-2234": [],
        "chen@acme.com": ["Sarah O’Neil"],
        "@acme.com": ["Sarah Chen", "Sarah O’Neil"],
        "O'Neil, Sarah": ["Sarah O’Neil"],
    }.items():
        assert names(call("search_contacts", query=query)["contacts"]) == found, query


def test_a_trade_is_found_by_any_form_of_its_word(call):
    trades = {
        "roofer": "Roofing",
        "plumbing": "Plumber",
        "electricians": "Electrical work",
        "carpenter": "Carpentry",
        "tiler": "Tiling",
        "cleaners": "Carpet cleaning",
        "glazier": "Glazing",
        "decorator": "Decorating",
        "appliances": "Appliance repair",
    }
    for service in trades.values():
        call("add_vendor", name=service[0], service=service)
    for word, service in trades.items():
        found = call("list_vendors", service=word)["vendors"]
        assert [each["service"] for each in found] == [service], word


def test_a_vendor_is_found_by_its_name_or_number(call):
    call("add_vendor", name="Top Roofing", phone="+1 (555) 010-2233")
    call("add_vendor", name="Taps", phone="555 010 9999")
    for search in ({"service": "roofer"}, {"query": "555-010-2233"}):
        assert names(call("list_vendors", **search)["vendors"]) == ["Top Roofing"]


def test_an_item_is_found_in_the_plural_and_by_its_place(call):
    call("add_household_item", name="Smoke alarm", category="Appliance", location="Hall")
    attic = call("add_household_item", name="Smoke alarm", location="Attic")
    assert call("search_household_items", category="appliances")["total"] == 1
    assert call("get_household_item", item="smoke alarms in the attic") == attic
    with pytest.raises(InvalidInput, match="2 records"):
        call("get_household_item", item="smoke alarms")


def test_changing_one_detail_keeps_the_others(call):
    details = {"Model no": "X1", "filter": {"size": "16x25", "changed": "May"}, "colour": "white"}
    id = call("add_household_item", name="Furnace", details=details)["id"]
    patch = {"model_no": "X-2", "filter": {"changed": "June"}, "colour": None, "serial": 7}
    reply = call("update_household_record", id=id, changes={"details": patch})
    assert reply["details"] == {
        "Model no": "X-2",
        "filter": {"size": "16x25", "changed": "June"},
        "serial": 7,
    }
    assert call("search_household_items", query="x2")["total"] == 1
    assert reply["dropped"] == {"details": {"colour": "white"}}
    with pytest.raises(InvalidInput, match="no 'color' to remove"):
        call("update_household_record", id=id, changes={"details": {"color": None}})
    assert call("update_household_record", id=id, changes={"details": None})["details"] == {}


def test_a_list_gains_and_loses_single_entries_and_a_replacement_says_what_went(call):
    id = call("add_professional_contact", name="Ana", tags=["Retail", "vip"], notes="Tea")["id"]

    def update(**changes):
        return call("update_crm_record", id=id, changes=changes)

    assert update(tags={"add": "lyon, VIP", "remove": ["retail"]})["tags"] == ["vip", "lyon"]
    assert update(tags=["lyon"], notes="Coffee")["dropped"] == {"tags": ["vip"], "notes": "Tea"}
    assert "dropped" not in update(notes="Coffee, black")
    for patch, cause in ({"remove": "paris"}, "It has: lyon"), ({"append": "x"}, "whole list"):
        with pytest.raises(InvalidInput, match=cause):
            update(tags=patch)
