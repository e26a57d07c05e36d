"""Checks a builder by generating a batch of levels."""

from paired.domain_checks import level_checks
from paired.domain_checks.method_checker import MethodChecker, derive_keys
from paired.domain_checks.probe_policy import ProbePolicy
from uedcore import nests, validation
from uedcore.domain import Builder, Domain, is_overridden
from uedcore.errors import UserError
from uedcore.nests import Nest


def check_builder(domain: Domain, random_levels: Nest, checker: MethodChecker) -> list[str]:
    """Generates levels, which must have the specs of `random_levels`.

    Returns:
        The names of the builder's metrics.
    """
    policy, builder = ProbePolicy(domain, "builder", Builder, checker), domain.builder
    try:
        validation.validate_integer("builder.num_moves", getattr(builder, "num_moves", None), 1)
    except UserError as error:
        raise checker.log.record_fatal(str(error).removesuffix(".")) from None
    observe = checker.wrap_method("builder.observe", builder.observe)
    step = checker.wrap_method("builder.step", builder.step)
    state = checker.wrap_method("builder.start", builder.start)(derive_keys("build"))
    state_spec = nests.get_row_spec(state)
    for index in range(builder.num_moves):
        call_step = step.run_all_checks if index == builder.num_moves - 1 else step
        state = call_step(state, policy.select_action(observe(state)), derive_keys("move", index))
        summary = "builder.step's state does not match builder.start's"
        checker.require_spec(summary, state, state_spec)

    if is_overridden(builder, "level_features"):  # The default calls methods that are checked.
        with checker.log.isolate_checks():
            compute_features = checker.wrap_method("builder.level_features", builder.level_features)
            policy.check_features("level_features", compute_features(state))
    checker.check_images("builder.draw", builder.draw, state)
    with checker.log.isolate_checks():
        levels = checker.wrap_method("builder.levels", builder.levels)(state)
        summary = "builder.levels does not match sample_levels"
        checker.require_spec(summary, levels, nests.get_row_spec(random_levels))
    return level_checks.check_metrics("builder.metrics", builder.metrics, checker, state)
