"""The child process that holds Chroma. A damaged index can crash its process, and that must not be the agent's."""

import os
import pickle
import sys
from typing import Any

from filelock import FileLock

import settings  # noqa: F401  (switches telemetry off)


def serve(folder: str, name: str) -> None:
    """Answer requests on standard input until the parent closes it or dies."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not land among the answers

    import chromadb
    from chromadb.config import Settings

    client = chromadb.PersistentClient(folder, Settings(anonymized_telemetry=False))
    collection = client.get_or_create_collection(name, embedding_function=None, metadata={"hnsw:space": "cosine"})
    while True:
        try:
            request, *arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        answer: Any
        if request == "add":
            ids, vectors = arguments
            collection.upsert([str(number) for number in ids], vectors)
            answer = None
        elif request == "count":
            answer = collection.count()
        else:
            vector, count = arguments
            answer = [int(number) for number in collection.query([vector], n_results=count, include=[])["ids"][0]]
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    with FileLock(f"{sys.argv[1]}.lock"):  # the worker of a killed run may still be finishing a write
        serve(*sys.argv[1:])
