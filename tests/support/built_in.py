"""The case language and the selector, without any plugin."""

from functools import partial

from clverify.device.select.registry import BUILT_IN, Registry
from clverify.device.select.selector import Selector
from clverify.harness.cases import language, sources
from clverify.harness.cases.suites import random_cases as drawing

parse_case = partial(language.parse_case, registry=BUILT_IN)
gather = partial(sources.gather, registry=BUILT_IN)
random_case = partial(drawing.random_case, registry=BUILT_IN)
random_cases = partial(drawing.random_cases, registry=BUILT_IN)


def cases_matching(pattern):
    return language.CasePattern.parse(pattern, BUILT_IN).cases()


def selector_of(kernels, **options):
    return Selector(registry=Registry(tuple(kernels)), **options)


def is_plain(kernel):
    """Between them, an op's plain kernels take every case."""
    return kernel.endswith(("_ref", "_exact", "_copies", "gather_decoded"))
