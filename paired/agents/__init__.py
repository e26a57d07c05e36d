"""Agents: policies, rollouts, PPO, and the train package that combines them."""
