"""Replaces a node: curiosity suggests one file of the workspace by chance, and recalls nothing."""

from graph.state import AgentState, Update

SETTINGS = {"deep_reflect_every": 0}


def curiosity(state: AgentState, runtime) -> Update:
    context = runtime.context
    home = context.stores.home
    files = sorted(home.name_of(path) for path in home.workspace.iterdir() if path.is_file())
    # context.random() draws the same again after a crash, and in a replay.
    return {"suggestions": [context.random().choice(files)] if files else []}
