import os
import stat

import pytest

from providers.scripted import decision
from tests.driving import log, put, results, run


def edit(path, old, new):
    return decision("edit_code", path=path, old_text=old, new_text=new)


def test_a_file_is_written_appended_to_read_and_deleted(home):
    path = "workspace/deep/é note.md"
    run(home, [decision("write_file", path=path, content="a\n"), decision("append_file", path=path, content="b\n")])
    assert (home.root / path).read_text() == "a\nb\n"
    model = run(home, [decision("read_file", path=path), decision("delete_file", path=path)])
    assert "a\nb" in model.prompts()[-1]
    assert not (home.root / path).exists()
    assert [(line["cycle"], line["status"]) for line in log(home, "audit")] == [(1, "done"), (2, "done"), (4, "done")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_edit_keeps_the_encoding_the_bom_and_the_line_ends(home, encoding, end):
    file = put(home, "workspace/a.ini", f"a=1{end}b=2{end}café{end}".encode(encoding))
    run(home, [edit("workspace/a.ini", "a=1\nb=2", "a=€\nb=4"), decision("append_file", path=str(file), content="z\n")])
    assert file.read_bytes() == f"a=€{end}b=4{end}café{end}z{end}".encode(encoding)


def test_an_edit_that_matches_twice_or_never_is_refused_with_what_is_there(home):
    file = put(home, "workspace/a.txt", "port = 1\nhost = a\nbackup port = 1\n")
    run(home, [edit("workspace/a.txt", "port = 1", "x"), edit("workspace/a.txt", "host=a", "x")])
    twice, never = (result["error"] for result in results(home))
    assert "2 times" in twice and "line 3: backup port = 1" in twice
    assert "not found" in never and "host = a" in never
    assert file.read_text() == "port = 1\nhost = a\nbackup port = 1\n"


def test_an_edit_that_breaks_the_syntax_is_refused(home):
    file = put(home, "workspace/a.json", '{"debug": true}')
    run(home, [edit("workspace/a.json", "true", "off")])
    assert "syntax" in results(home)[0]["error"]
    assert file.read_text() == '{"debug": true}'


def test_editing_through_a_link_keeps_the_link_and_the_mode(home):
    script = put(home, "workspace/run.sh", "echo one\n")
    script.chmod(0o755)
    (home.workspace / "link.sh").symlink_to("run.sh")
    run(home, [edit("workspace/link.sh", "one", "two")])
    assert (home.workspace / "link.sh").is_symlink()
    assert (script.read_text(), stat.S_IMODE(script.stat().st_mode)) == ("echo two\n", 0o755)


def test_a_link_that_leads_outside_is_refused_and_never_searched(home, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("heron")
    (home.workspace / "link.txt").symlink_to(outside)
    steps = [edit("workspace/link.txt", "heron", "x"), decision("read_file", path="workspace/link.txt")]
    run(home, [*steps, decision("search_files", query="heron")])
    edited, read, searched = results(home)
    assert (edited["status"], read["status"], searched["data"]["matches"]) == ("denied", "denied", 0)
    assert outside.read_text() == "heron"


@pytest.mark.parametrize("path", ["agent.md", "workspace/../agent.md", "memory/long_term.md", "notes.md", "../x"])
def test_a_write_outside_the_work_folders_is_denied_with_what_to_do_instead(home, path):
    before = home.instructions.read_text()
    run(home, [decision("write_file", path=path, content="mine")])
    [result] = results(home)
    assert result["status"] == "denied" and "workspace/" in result["error"]
    assert home.instructions.read_text() == before
    assert not any(file.read_bytes() == b"mine" for file in home.root.parent.rglob("*") if file.is_file())


@pytest.mark.parametrize("path", [".state/ledger.sqlite", "config.toml", "workspace/.env", "../.env", "a\0b"])
def test_private_files_cannot_be_read(home, path):
    put(home, "workspace/.env", "X=1")
    run(home, [decision("read_file", path=path)])
    assert results(home)[0]["status"] == "denied"


def test_a_long_file_is_cut_with_a_pointer_that_reads_on(home):
    text = "".join(f"line {number} 日本語\n" for number in range(3000))
    put(home, "workspace/long.txt", text)
    run(home, [decision("read_file", path="workspace/long.txt")], context_tokens=4096)
    first = results(home)[0]["data"]
    assert len(first["text"].encode()) <= 0.2 * 4096 * 3.2
    assert f"start={first['length']}" in first["text"]
    run(home, [decision("read_file_range", path="workspace/long.txt", start=first["length"], length=30)])
    assert text[first["length"] :][:30].strip() in results(home)[1]["data"]["text"]


def test_a_search_gives_path_and_line_and_respects_gitignore(home):
    put(home, "workspace/a/b.txt", "one\nthe grey heron\n")
    put(home, "workspace/build/c.txt", "the grey heron\n")
    put(home, "workspace/.gitignore", "build/\n")
    run(home, [decision("search_files", query="Grey Heron")])
    assert results(home)[0]["data"]["text"] == "Found:\nworkspace/a/b.txt:2: the grey heron"


def test_odd_files_are_failures_and_not_crashes(home):
    put(home, "workspace/a.bin", b"\0\1\2")
    put(home, "workspace/notes.md", "x")
    os.mkfifo(home.workspace / "pipe")
    (home.workspace / "loop").symlink_to("loop")
    (home.workspace / os.fsdecode(b"caf\xe9.txt")).write_text("x")
    paths = ["workspace/a.bin", "workspace/pipe", "workspace/loop", "workspace", "notes.md", "workspace/" + "n" * 300]
    steps = [decision("read_file", path=path) for path in paths]
    run(home, [*steps, decision("write_file", path="workspace/notes.md/x", content=""), decision("observe")])
    assert [result["ok"] for result in results(home)] == [False] * 7 + [True]
    assert "workspace/notes.md" in results(home)[4]["error"]


def test_a_read_takes_line_numbers(home):
    put(home, "workspace/a.txt", "one\r\ntwo\r\nthree\r\nfour\r\n")
    run(home, [decision("read_file", path="workspace/a.txt", line=2, end_line=3)])
    assert "from line 2, contains:\ntwo\nthree\n[5 more" in results(home)[0]["data"]["text"]


def test_a_file_that_would_not_survive_being_saved_is_left_alone(home):
    content = "“quoted” and then cut: ".encode() + b"\xe2\x80"
    file = put(home, "workspace/a.log", content)
    run(home, [decision("append_file", path="workspace/a.log", content="x")])
    assert file.read_bytes() in (content, content + b"x")
