"""The state machine of test_undo_property.py: `rules` acts, `checks` compares with `model`."""

import pytest

pytest.register_assert_rewrite(
    "machine.checks", "machine.reversible", "machine.model", "machine.rules"
)
