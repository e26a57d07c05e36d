"""Level generation, replay and scoring, regret, and the adversary's reward."""
