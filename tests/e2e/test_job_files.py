"""Job files through the command line, compared with the real Nomad's. Nothing here runs a job."""

import collections
import json
import os
import re
import subprocess

import pytest

from harness import BUILD, ROOT, find_program, shared

MUSTER = BUILD / "muster"
REFUSED = object()
UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


def run(program, *arguments, stdin=b"", cwd=None, env=None):
    result = subprocess.run(
        [program, *arguments], input=stdin, capture_output=True, cwd=cwd, env={**os.environ, **(env or {})}
    )
    assert result.returncode in (0, 1), result.stderr
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def plain(value):
    """Null, absent and empty are the same. 0 and false are not."""
    if isinstance(value, dict):
        value = {key: kept for key, item in value.items() if (kept := plain(item)) is not None}
    elif isinstance(value, list):
        value = [plain(item) for item in value]
    elif isinstance(value, str):
        value = UUID.sub("<random>", value)
    return None if value in ({}, [], "") else value


def output(program, *arguments, **options):
    result = run(program, "job", "run", "-output", *arguments, **options)
    return json.loads(result.stdout)["Job"] if result.returncode == 0 else REFUSED


def real_files():
    corpus = sorted(path for path in shared("jobs/corpus").glob("*/*") if not path.name.startswith("LICENSE"))
    reports = sorted(shared("jobs/reports").iterdir())
    assert (len(corpus), len(reports)) == (300, 6)
    return corpus, reports


def read_by_nomad(path):
    for flags in [["-json"]] if path.suffix == ".json" else [[], ["-hcl1"]]:
        if (job := output(find_program("nomad"), *flags, path)) is not REFUSED:
            return flags, job
    raise AssertionError(f"Nomad cannot read {path}")


def verdict(path, flags):
    """The features that muster lacks for the file, and its other errors."""
    result = run(MUSTER, "job", "validate", *flags, path)
    errors = re.findall(r"^.*:\d+:\d+: error: (.*)", result.stderr, re.MULTILINE)
    assert len(errors) == len(re.findall(r"^(.*: )?error: ", result.stderr, re.MULTILINE)), result.stderr
    assert result.returncode == bool(errors)
    lacking = {error: re.search(r"muster does not support (.*?)( yet|; did.*)?$", error) for error in errors}
    features = {re.sub(r"the (?!exec).* driver", "other drivers", m[1]) for m in lacking.values() if m}
    return features, [error for error, match in lacking.items() if not match]


@pytest.mark.timeout(600)
def test_real_files_read_and_validate_as_in_nomad_and_the_manual_counts_them(nomad):
    nomad.start()
    corpus, reports = real_files()
    obstacles = collections.Counter()
    runnable = 0
    for path in corpus + reports:
        flags, job = read_by_nomad(path)
        assert plain(output(MUSTER, *flags, path)) == plain(job), path

        local = {**job, "Region": None, "Namespace": None, "NodePool": None}
        nomad_error = nomad.api.put("/v1/validate/job", {"Job": local})["Error"]
        features, errors = verdict(path, flags)
        assert not [error for error in errors if "in the template's data" in error], path
        if "Vault" not in nomad_error:  # This Nomad has no Vault.
            assert bool(errors) == bool(nomad_error), (path, errors, nomad_error)
        if path in corpus:
            obstacles.update(features | ({"the file has errors"} if errors else set()))
            runnable += not features and not errors

    rows = sorted(obstacles.items(), key=lambda row: (-row[1], row[0]))
    expected = f"muster can run {runnable} of the 300 files.\n\n| In the way | Files |\n|---|---|\n"
    expected += "".join(f"| {reason} | {count} |\n" for reason, count in rows) + "\n"
    manual = (ROOT / "docs/compatibility.md").read_text()
    assert expected in manual, f"docs/compatibility.md should say:\n{expected}"


def in_job(text):
    return f'job "j" {{\n{text}\n}}\n'


def in_group(text):
    return in_job(f'group "g" {{\n{text}\n}}')


def in_task(text):
    return in_group(f'task "t" {{\n{text}\n}}')


def env(value):
    return in_task(f"env {{\na = {value}\n}}")


# Each is read by both programs, as HCL2 and as HCL1. They must give the same job, or both refuse.
QUIRKS = {
    "run-time names": [
        env(f'"${{{name}}}"') for name in ("NOMAD_ADDR_a-b", " node.class ", 'env["a.b"]', "x")
    ],
    "unquoted names": [env("NOMAD_X"), env("attr.kernel.name")],
    "a function of a placeholder": [env('upper("${NOMAD_x}")')],
    "bad interpolations": [
        env(f'"{text}"') for text in ("${var.x}", "${local.x}", "${NOMAD_X + 1}", "${A:-b}", "%{http_code}")
    ],
    "escaped interpolations": [env('"$${A} %%{x} $$B $$$${C}"')],
    "bad strings": [env(r'"a\.b"'), env('"a\nb"')],
    "heredocs": [env('<<E\n ${"x"} \\n %{ if true }y%{ endif }\n  E'), env("<<-E\n   a\n    b\n   E")],
    "CRLF in a heredoc": [env("<<E\r\na\r\nb\r\nE\r")],
    "strings as other types": [
        in_group('count = "2"\nnetwork {\nport "p" {\nstatic = "80"\n}\n}\nservice {\nport = 80\n}'),
        in_task('leader = "true"'),
    ],
    "loose types": [in_task("leader = 1"), in_group("count = 1.5"), in_job('datacenters = "dc1"')],
    "values as strings": [env(value) for value in ("true", "1.50", "0022", "0x10")],
    "octal": [in_task("template {\nperms = 0644\n}")],
    "durations": [in_task(f"kill_timeout = {value}") for value in ("30", '"30"', '"1d"', '"1h1.5m"')],
    "maps as attributes": [
        in_task(text) for text in ('env = { a = "b" }', 'meta = { "a.b" = "c" }', 'meta = { a : "b" }')
    ],
    "a block as an attribute": [in_task("resources = { cpu = 5 }")],
    "HCL1 habits": [
        in_task(f"env {{\n{body}\n}}")
        for body in ('"a" = "b"', 'a.b = "c"', 'a = "b",\nc = "d"', "a = 1 b = 2")
    ],
    "repeats": [
        in_task('env {\na = "1"\n}\nenv {\nb = "2"\n}'),
        in_job('meta {\na = "1"\n}\nmeta {\nb = "2"\n}'),
        in_task('user = "a"\nuser = "b"'),
    ],
    "second blocks and unknown keys": [
        in_task("resources {}\nresources {}"),
        in_job("") + in_job(""),
        in_task("colour = 1"),
        in_job("vault {}\nvault {}"),
    ],
    "labels": ["job j {\ngroup g {\n}\n}\n", in_job('id = "i"'), in_job('name = "n"')],
    "a task in the job": [in_job('task "t" {\n}'), in_job('group "g" {\n}\ntask "t" {\n}\ntask "u" {\n}')],
    "ports": [in_group('network {\nport "a" {\nstatic = 80\n}\nport "b" {\nto = -1\n}\nport "c" {}\n}')],
    "short constraints": [
        in_job(f"{block} {{\n{body}\n}}")
        for block, body in (
            ("constraint", "distinct_hosts = true"),
            ("constraint", "distinct_hosts = false"),
            ("constraint", 'distinct_property = "${meta.rack}"\nvalue = 2'),
            ("constraint", 'attribute = "a"\nregexp = "b"'),
            ("affinity", 'attribute = "a"\nversion = "> 1"\nweight = 5'),
        )
    ],
    "blocks in config": [
        in_task(
            "config {\nport_map {\na = 1\n}\nport_map {\nb = 2\n}\n"
            'labels = { c = "d" }\nx "y" {\nz = true\n}\n}'
        )
    ],
    "null in config": [in_task("config {\na = null\nb = 1\n}")],
    "bad variables": [
        'variable "v" {}\n' + in_job(""),
        'variable "v" {\ntype = "string"\ndefault = "a"\n}\n' + in_job(""),
        'job "${x}" {\n}\n',
    ],
    "HCL2 declarations": [
        in_job("region = local.a") + 'locals {\na = local.b\nb = var.c\n}\nvariables {\nc = "d"\n}\n',
        in_job(
            'dynamic "group" {\nfor_each = ["a", "b"]\n'
            "labels = [group.value]\ncontent {\ncount = group.key\n}\n}"
        ),
    ],
    "HCL in JSON's syntax": ['{"job": {"j": {"region": "r", "group": {"g": {"count": 2}}}}}'],
    "inherited vault": [
        in_job(
            'vault {\npolicies = ["a"]\n}\n'
            'group "g" {\ntask "t" {\n}\ntask "u" {\nvault {\nenv = false\n}\n}\n}'
        )
    ],
}


@pytest.mark.parametrize("flags", [[], ["-hcl1"]], ids=["hcl2", "hcl1"])
def test_the_quirks_of_parsing_are_nomads(flags):
    differences = []
    for quirk, texts in QUIRKS.items():
        for text in texts:
            ours, theirs = (
                plain(output(program, *flags, "-", stdin=text.encode()))
                for program in (MUSTER, find_program("nomad"))
            )
            if ours != theirs:
                differences.append((quirk, text, ours, theirs))
    assert not differences, "\n".join(map(str, differences))


@pytest.mark.parametrize("flags", [[], ["-hcl1"]], ids=["hcl2", "hcl1"])
def test_every_block_reads_as_in_nomad_and_survives_json(flags):
    path = ROOT / "tests/fuzz/inputs/job/every-block.nomad"
    ours = output(MUSTER, *flags, path)
    assert ours is not REFUSED
    assert plain(ours) == plain(output(find_program("nomad"), *flags, path))
    for document in (ours, {"Job": ours}):
        assert output(MUSTER, "-json", "-", stdin=json.dumps(document).encode()) == ours


def test_json_takes_any_case_and_null_but_not_the_wrong_type():
    def read(job):
        return run(MUSTER, "job", "run", "-output", "-json", "-", stdin=json.dumps(job).encode())

    job = json.loads(
        read({"id": "j", "Colour": 1, "taskgroups": [{"COUNT": None, "ShutdownDelay": 5}]}).stdout
    )
    assert plain(job) == {"Job": {"ID": "j", "Dispatched": False, "TaskGroups": [{"ShutdownDelay": 5}]}}
    assert "TaskGroups[0].Count: expected a whole number" in read({"TaskGroups": [{"Count": "2"}]}).stderr


def test_files_as_people_save_them_give_the_same_job():
    text = (ROOT / "examples/web.nomad").read_text().replace('task "server"', 'task "сервер-東京"')
    expected = output(MUSTER, "-", stdin=text.encode())
    assert expected["TaskGroups"][0]["Tasks"][0]["Name"] == "сервер-東京"
    for flags, clean in (
        ([], text),
        (["-hcl1"], text),
        (["-json"], json.dumps(expected, indent=2, ensure_ascii=False)),
    ):
        windows = clean.replace("\n", "\r\n")
        for saved in (
            windows.encode(),
            clean.encode("utf-8-sig"),
            windows.encode("utf-16"),
            ("\ufeff" + clean).encode("utf-16-be"),
            clean.replace("  ", "\t").encode(),
            clean.rstrip().encode(),
        ):
            assert plain(output(MUSTER, *flags, "-", stdin=saved)) == plain(expected), (flags, saved[:20])
    assert "carriage return" in run(MUSTER, "validate", "-", stdin=text.replace("\n", "\r").encode()).stderr
    curly = run(MUSTER, "validate", "-", stdin=text.replace('"v1"', "“v1”").encode())
    assert re.search(r"<stdin>:14:15: error: .*curly", curly.stderr)


def test_variables_come_from_the_environment_then_files_then_flags(tmp_path):
    (tmp_path / "motd").write_text("hello")
    (tmp_path / "job.nomad").write_text(
        "".join(f'variable "{name}" {{\ndefault = "default"\n}}\n' for name in "abcd")
        + in_job('datacenters = [var.a, var.b, var.c, var.d, file("motd")]')
    )
    (tmp_path / "values.hcl").write_text('c = "file"\nd = "file"\n')
    environment = {f"NOMAD_VAR_{name}": "environment" for name in "bcd"}
    flags = ["-var", "d=flag", f"-var-file={tmp_path}/values.hcl"]
    job = output(MUSTER, *flags, tmp_path / "job.nomad", env=environment, cwd=tmp_path)
    assert job["Datacenters"] == ["default", "environment", "file", "flag", "hello"]
    # Nomad's manual says that the later flag wins. In its program, -var does in either order.
    for program in MUSTER, find_program("nomad"):
        for order in flags, [flags[2], *flags[:2]]:
            assert output(program, *order, "job.nomad", cwd=tmp_path)["Datacenters"][3] == "flag"


def run_and_weigh(*arguments, env):
    """The exit code, standard error, and the most memory held in MB. Sanitizers rule out `ulimit -v`."""
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0:hard_rss_limit_mb=1024"
    environment = os.environ | env | {"ASAN_OPTIONS": sanitizer}
    with subprocess.Popen([MUSTER, *arguments], stderr=subprocess.PIPE, text=True, env=environment) as child:
        said = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    return os.waitstatus_to_exitcode(status), said, usage.ru_maxrss / 1024


def test_runaways_are_refused_within_256_megabytes(muster):
    muster.start()
    loops = "".join(f"[for {name} in range(1000) : " for name in "abcd") + "a]]]]"
    directives = "".join(f"%{{for {name} in range(1000)}}" for name in "abcd") + "x" + "%{endfor}" * 4
    blocks = "".join(
        f'dynamic "{kind}" {{\nfor_each = range(1000)\nlabels = ["n${{{kind}.key}}"]\ncontent {{\n'
        for kind in ("group", "task")
    )
    blocks += 'dynamic "service" {\nfor_each = range(1000)\ncontent {}\n}\n' + "}\n" * 4
    doubling = "".join(f'n{n + 1} = "${{local.n{n}}}${{local.n{n}}}"\n' for n in range(60))
    files = [
        in_job(f"datacenters = {loops}"),
        in_job(f'region = "{directives}"'),
        in_job(blocks),
        f'locals {{\nn0 = "x"\n{doubling}}}\n' + in_job("region = local.n60"),
    ]
    templates = [
        '{{define "a"}}{{template "a"}}{{end}}{{template "a"}}',
        "".join(f'{{{{define "{n}"}}}}' + f'{{{{template "{n + 1}"}}}}' * 2 + "{{end}}" for n in range(60))
        + '{{define "60"}}x{{end}}{{template "0"}}',
        '{{define "a"}}{{template "a" print . .}}{{end}}{{template "a" "x"}}',
        "{{loop 9999999999}}",
        "{{$l := 1}}{{range 60}}{{$l = sprig_list $l $l}}{{end}}{{toYAML $l}}",
    ]
    commands = [("job", "validate", muster.write(text)) for text in files]
    for command in commands + [("node", "status", "-t", text) for text in templates]:
        code, said, megabytes = run_and_weigh(*command, env=muster.cli_env)
        assert code == 1 and "limit" in said and megabytes < 256, (command, said, megabytes)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "big.nomad").write_text("#" * (1 << 20) + "\n")
    for name, cause in ("none.nomad", "No such file"), ("big.nomad", "1048576"), (".", "Is a directory"):
        result = run(MUSTER, "job", "validate", name, cwd=tmp_path)
        assert result.returncode == 1 and f'"{name}"' in result.stderr and cause in result.stderr


def test_init_writes_a_valid_job_and_replaces_nothing(tmp_path):
    assert (
        run(MUSTER, "job", "init", cwd=tmp_path).stdout == "Example job file written to example.nomad.hcl\n"
    )
    assert run(MUSTER, "init", "-short", "short.nomad", cwd=tmp_path).returncode == 0
    full, short = tmp_path / "example.nomad.hcl", tmp_path / "short.nomad"
    assert "#" in full.read_text() and "#" not in short.read_text()
    assert plain(output(MUSTER, short)) == plain(output(find_program("nomad"), full))
    result = run(MUSTER, "job", "validate", full)
    assert (result.stdout, result.stderr) == ("Job validation successful\n", "")

    assert run(MUSTER, "init", "-connect", "mesh.nomad", cwd=tmp_path).returncode == 0
    assert run(find_program("nomad"), "job", "validate", tmp_path / "mesh.nomad").returncode == 0

    full.write_text("mine")
    assert run(MUSTER, "job", "init", cwd=tmp_path).returncode == 1
    assert full.read_text() == "mine"


def test_fmt_rewrites_only_what_it_should(tmp_path):
    untidy, tidy = (
        'job "j" {\nregion="r"\n    id = "i"\n}\n',
        'job "j" {\n  region = "r"\n  id     = "i"\n}\n',
    )
    (tmp_path / "deeper").mkdir()
    files = {"a.nomad": untidy, "b.hcl": tidy, "notes.txt": untidy, "deeper/c.hcl": untidy}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "a.nomad").chmod(0o600)

    def fmt(*arguments):
        result = run(MUSTER, "fmt", *arguments, cwd=tmp_path, stdin=untidy.encode())
        assert {name: (tmp_path / name).read_text() for name in files} == files
        return result.returncode, result.stdout

    assert fmt("-") == (0, tidy)
    assert fmt("-check", "-recursive") == (1, "a.nomad\ndeeper/c.hcl\n")
    files["a.nomad"] = tidy
    assert fmt() == (0, "a.nomad\n")
    assert (tmp_path / "a.nomad").stat().st_mode & 0o777 == 0o600
    files["broken.hcl"] = "job {\n a=\n"
    (tmp_path / "broken.hcl").write_text(files["broken.hcl"])
    assert fmt("broken.hcl") == (1, "")
