"""What the agent can do, and the policy that says what it may."""
