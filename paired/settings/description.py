"""States an adversary's objective, so that no run is mistaken for the published PAIRED."""

from paired.settings.agent_settings import Role
from paired.settings.curriculum_specs import get_curriculum_spec
from paired.settings.run_settings import Settings

_OTHER_DIFFERENCES = "docs/curricula.md compares the builder and networks with the paper's."


def describe_adversary(settings: Settings) -> list[str]:
    """Returns sentences that name the reward and the departures from Dennis et al. (2020)."""
    if Role.ADVERSARY not in get_curriculum_spec(settings).required_roles:
        return []
    reward = _describe_reward(settings)
    if settings.path_length_weight:
        reward += f", plus {settings.path_length_weight:g} x path length"
    is_frozen = settings.adversary.frozen
    objective = "The adversary is frozen." if is_frozen else f"Adversary's reward: {reward}."
    departures = "; ".join(_list_departures(settings))
    prefix = f"Unlike Dennis et al. (2020): {departures}. " if departures else ""
    return [objective, prefix + _OTHER_DIFFERENCES]


def _describe_reward(settings: Settings) -> str:
    if settings.unconstrained_adversary:
        return "-mean(protagonist)"
    if settings.adversary_score != "regret":
        score = settings.adversary_score
        return f"the score {score if isinstance(score, str) else score.name}, not regret"
    best_return = "best(antagonist)"
    if settings.combined_population:
        best_return = "best(population)"
    elif settings.flexible_protagonist:
        best_return = "best(either solver)"
    source = settings.optimistic_return
    if source == "none":
        return f"the published regret, {best_return} - mean(protagonist)"
    reference = "optimal return" if source == "optimal" else "best return on similar levels"
    bound = f"{settings.optimism:g} x {reference}"
    return f"optimistic regret, max({best_return}, {bound}) - mean(protagonist)"


def _list_departures(settings: Settings) -> list[str]:
    adversary, is_learning = settings.adversary, not settings.adversary.frozen
    clips_regret = settings.non_negative_regret and get_curriculum_spec(settings).rewards_regret
    candidates = {
        f"{settings.random_level_count} of {settings.num_parallel_envs} levels are random": (
            settings.random_level_count
        ),
        f"{settings.percent_random_episodes:.0%} of batches are random": (
            settings.percent_random_episodes
        ),
        "some batches are from level files": settings.level_files,
        "a KL penalty toward random moves": is_learning and adversary.prior_kl_weight,
        "an entropy barrier": is_learning and adversary.entropy_gap is not None,
        "the protagonist has spatial memory": settings.protagonist.spatial_memory,
        "the protagonist clones the antagonist": settings.protagonist.cloning_weight,
        "regret is clipped at 0": is_learning and clips_regret,
    }
    return [description for description, applies in candidates.items() if applies]
