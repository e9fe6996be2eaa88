"""The HCL language through the command line, compared with the real Nomad's. Nothing here runs a job."""

import base64
import json
import os
import re
import subprocess

from harness import BUILD, ROOT, find_program, shared

LANGUAGE = ROOT / "tests/e2e/hcl/language.nomad"


def programs():
    return BUILD / "muster", find_program("nomad")


def read(program, *arguments, **options):
    return json.loads(subprocess.check_output([program, "job", "run", "-output", *arguments], **options))[
        "Job"
    ]


def config_in_both(*arguments, **options):
    """The last group's first task's config, after checking that both programs give the same."""
    ours, theirs = (
        read(p, *arguments, **options)["TaskGroups"][-1]["Tasks"][0]["Config"] for p in programs()
    )
    assert ours == theirs
    return ours


def write_job(path, config, before=""):
    path.write_text(f'{before}\njob "j" {{\ntask "t" {{\nconfig {{\n{config}\n}}\n}}\n}}\n')
    return path


def test_expressions_and_functions_give_what_they_give_in_nomad():
    ours, theirs = (
        {
            (group["Name"], group["Count"], task["Name"], task["Driver"]): task["Config"] or {}
            for group in read(program, LANGUAGE)["TaskGroups"]
            for task in group["Tasks"]
        }
        for program in programs()
    )
    assert ours == theirs
    assert len(ours) == 5 and len(ours["g", None, "t", "raw_exec"]) > 50


def test_files_are_found_from_the_working_directory(tmp_path):
    (tmp_path / "d/e").mkdir(parents=True)
    for name in ["d/a.txt", "d/.b.txt", "d/e/c.txt", "d/e/f.md"]:
        (tmp_path / name).write_text(name)
    key = subprocess.check_output(["openssl", "genrsa", "-traditional", "2048"])
    (tmp_path / "key.pem").write_bytes(key)
    encrypt = ["openssl", "pkeyutl", "-encrypt", "-inkey", tmp_path / "key.pem"]
    secret = base64.b64encode(subprocess.check_output(encrypt, input=b"hello")).decode()
    job = write_job(
        tmp_path / "d/e/job.nomad",
        f"""sets = [for p in ["*", "**", "**/*.txt", "{{a,z}}.tx[s-u]", "*/?.md", "e/**"] : fileset("d", p)]
        read = [file("d/a.txt"), filebase64("d/a.txt"), fileexists("d/a.txt"), fileexists("d/z")]
        secret = rsadecrypt("{secret}", file("key.pem"))""",
    )
    config = config_in_both(job, cwd=tmp_path)
    assert config["secret"] == "hello" and config["sets"][2] == [".b.txt", "a.txt", "e/c.txt"]


def test_inputs_take_the_types_and_the_precedence_that_they_do_in_nomad(tmp_path):
    names = ["text", "number", "list", "map", "untyped", "from_file", "from_json", "from_environment"]
    declarations = """
        variable "text" { type = string }
        variable "number" { default = 1 }
        variable "list" { type = list(string) }
        variable "map" { type = map(number) }
        variable "untyped" {}
        variable "from_file" { default = "default" }
        variable "from_json" { type = object({ a = string }) }
        variable "from_environment" { default = false }"""
    job = write_job(tmp_path / "job.nomad", "\n".join(f"{name} = var.{name}" for name in names), declarations)
    (tmp_path / "a.vars").write_text('from_file = "file"\ntext = "file"\n')
    (tmp_path / "b.json").write_text('{"from_json": {"a": 1}}')
    settings = ['text="a=${b}"', "number=2.50", 'list=["a", 1]', 'map={a = "1"}', "untyped=[1]"]
    environment = {"from_environment": "true", "from_file": "environment", "undeclared": "1"}
    config = config_in_both(
        *(f"-var={setting}" for setting in settings),
        "-var-file=a.vars",
        "-var-file=b.json",
        job,
        cwd=tmp_path,
        env={**os.environ, **{f"NOMAD_VAR_{name}": value for name, value in environment.items()}},
    )
    assert (config["text"], config["from_file"], config["from_environment"]) == ('"a=${b}"', "file", True)


def test_the_json_syntax_reads_as_in_nomad(tmp_path):
    task = {
        "//": "a comment",
        "driver": "${var.driver}",
        "config": {"args": ["${local.next}", "$${a}"], "labels": {"a": {"b": 1}}, "mounts": [{"c": 1}]},
    }
    document = {
        "variable": {"driver": {"type": "string", "default": "docker"}},
        "locals": {"next": "${local.map.a + 1}", "map": {"a": 1}},
        "job": {"j": {"group": {"g": {"task": {"t": task}}}}},
    }
    (tmp_path / "job.json").write_text(json.dumps(document))
    assert config_in_both(tmp_path / "job.json")["args"] == [2, "${a}"]


def test_fmt_lays_files_out_as_nomad_does(tmp_path):
    texts = [
        re.sub(rb"(?m)^[ \t]+", b" ", path.read_bytes()) for path in sorted(shared("jobs/corpus").glob("*/*"))
    ]
    texts += [LANGUAGE.read_bytes(), b"a=1\r\nbbb=-2 # x\r\nc {\r\n\td=<<E\r\n x\r\nE\r\n}  "]
    ours, theirs = tmp_path / "muster.hcl", tmp_path / "nomad.hcl"
    changed = 0
    for text in texts[::-4] + texts[-2:-1]:
        for program, path in zip(programs(), (ours, theirs)):
            path.write_bytes(text)
            subprocess.run([program, "fmt", path], capture_output=True)
        assert ours.read_bytes() == theirs.read_bytes()
        changed += ours.read_bytes() != text
    assert changed > 50
