import pytest
from known_answers import known_answers

from clverify.reference.bounds.interval import round_to

pytestmark = pytest.mark.every_python


@pytest.mark.parametrize("answer", known_answers())
def test_reference_gives_the_known_answer(answer):
    results = answer.op.evaluate(answer.inputs)
    tensors = answer.op.output_tensors
    answer.check({name: round_to(results[name], t.dtype) for name, t in tensors.items()})
