"""The mind loop, as a LangGraph state machine."""
