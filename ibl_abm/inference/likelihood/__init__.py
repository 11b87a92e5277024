"""The engine's step with choices and outcomes given: how likely each choice was under a policy."""
