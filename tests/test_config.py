import math

import numpy as np
import pytest

from alfagent import ALFConfig
from alfagent.errors import InputError


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"population_size": 1}, "from 2 to 100,000"),
        ({"population_size": 50.5}, "whole number"),
        ({"population_size": True}, "whole number"),
        ({"population_size": None}, "whole number"),
        ({"ebb": math.nan}, "ebb must be a number"),
        ({"race_cut": math.inf}, "race_cut"),
        ({"sss": "no"}, "true or false"),
        ({"max_population_size": 10}, "at least population_size"),
        ({"create_share": 0.7, "delete_share": 0.7}, "more than 1"),
        ({"Populaton_size": 5}, "Did you mean 'population_size'"),
    ],
)
def test_a_bad_setting_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        ALFConfig().updated(changes)


def test_numpy_numbers_become_plain():
    assert type(ALFConfig(population_size=np.int32(9)).population_size) is int
