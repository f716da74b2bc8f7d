"""The checks. Each module here that has a `CHECK` is one of them."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from dryfit.advice.finding import Check


@cache
def checks_by_code() -> dict[str, Check]:
    modules = (import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__))
    checks: list[Check] = [module.CHECK for module in modules if hasattr(module, "CHECK")]
    return {code: check for check in checks for code in check.codes}
