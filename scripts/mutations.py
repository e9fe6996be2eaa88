"""Puts faults into copies of the product's files, and requires the simulation to catch each by its invariant.

A mutated file is compiled alone and linked in front of the release build's archive.
Give names to run only those, or --rare for the ones that take long to catch.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/release"
SEEDS_MAX = 5000
RARE_SEEDS_MAX = 50000


@dataclass
class Mutation:
    name: str
    invariant: int
    file: str
    old: str
    new: str
    is_rare: bool = False  # It may take thousands of seeds, so it is left to `make soak`.
    also: tuple[str, str] | None = None  # Another edit, of what would otherwise hide the fault.

    @property
    def edits(self) -> list[tuple[str, str]]:
        return [(self.old, self.new), *([self.also] if self.also else [])]


MUTATIONS = [
    # The five faults that were reported against Nomad.
    Mutation(
        "ipv6-churn",
        2,
        "model/registration_mark.c",
        "registry_may_change(field) ? echo : sent;",
        "registry_may_change(field) && !(field_in(listed, field) == &listed->tagged_addresses &&"
        " strchr(sent->address, ':')) ? echo : sent;",
    ),
    Mutation(
        "look-alike-task-names",
        3,
        "model/registration_wanted.c",
        "if (is_serving(task))\n            add_entries(",
        "if (is_serving(text_starts_with(task->task->name, view->tasks.items->task->name)"
        " ? view->tasks.items : task)) add_entries(",
    ),
    Mutation(
        "inherited-sidecar-tags",
        2,
        "model/registration_sidecar.c",
        "declared->tags.len ? &declared->tags : &parent->tags",
        "&declared->tags",
    ),
    Mutation(
        "tag-edit",
        4,
        "model/registration_wanted.c",
        "from->service->port_label, ordinal);",
        'text_format("%s%s", from->service->port_label, from->declared->tags.items[0]), ordinal);',
    ),
    Mutation(
        "lost-grace",
        10,
        "lifecycle/task_machine.c",
        "machine->started_at = event->started_at;",
        "machine->started_at = machine->started_at ? machine->started_at : event->started_at;",
    ),
    # One or more for each other invariant.
    Mutation(
        "no-repair",
        1,
        "lifecycle/reconciler_listing.c",
        "else if (reconciled_is_current(entry))",
        "else if (0)",
    ),
    Mutation(
        "ownership-by-prefix",
        3,
        "model/registration_mark.c",
        "text_equal(strmap_get(&registration->meta, REGISTRATION_NODE_KEY)",
        "text_starts_with(strmap_get(&registration->meta, REGISTRATION_NODE_KEY)",
    ),
    Mutation(
        "born-passing",
        5,
        "model/registration_wanted.c",
        'initial_status, "critical")',
        'initial_status, "passing")',
    ),
    Mutation(
        "entry-outlives",
        6,
        "api/cluster/service_sync.c",
        "catalog_entries_remove_allocation(batch, allocation->id);",
        "",
    ),
    Mutation("checks-forgotten", 7, "node/registry/entry_checks.c", "noted->run == check->role->run", "0"),
    Mutation(
        "outage-is-failure",
        8,
        "lifecycle/check.c",
        "state->is_evidence = false;",
        "state->status = check->latest = HEALTH_CRITICAL;",
    ),
    Mutation("no-shutdown-delay", 9, "lifecycle/task_machine.c", "if (delay <= 0) {", "if (1) {"),
    Mutation(
        "sidecar-goes-first",
        9,
        "lifecycle/allocation_machine.c",
        "return WAVE_SIDECARS;",
        "return WAVE_TASKS;",
    ),
    Mutation("healthy-unchecked", 11, "lifecycle/readiness.c", "return input->checks_pass ||", "return 1 ||"),
    Mutation(
        "joined-address",
        12,
        "model/registration.c",
        "host_port_join(text_or_empty(definition->host), definition->port)",
        'text_format("%s:%d", definition->host, (int)definition->port)',
    ),
    Mutation(
        "no-budget",
        13,
        "scheduler/reconcile_group.c",
        "limit = g->group->update->max_parallel;",
        "limit = 1000;",
    ),
    Mutation("run-never-released", 14, "node/task_runner.c", "if (task->ended_run)\n", "if (0)\n"),
    Mutation(
        "start-before-save",
        15,
        "node/task_runner.c",
        "task->start_is_due = true;",
        "start(task);",
    ),
    # Faults that the simulation has found in muster.
    Mutation(
        "ended-session-is-outage", 9, "node/registry/builtin_registry.c", "err->kind == ERROR_CONFLICT", "0"
    ),
    Mutation(
        "repeated-entries", 1, "api/cluster/service_sync.c", "changes->sequence <= session->sequence", "0"
    ),
    Mutation(
        "notes-not-retried", 14, "node/registry/entry.c", "err && !timer_is_set(&services->save_retry)", "0"
    ),
    Mutation(
        "restart-one-by-one",
        9,
        "node/allocation_runner.c",
        "runner->is_stepping = true;\n    vec_each",
        "vec_each",
        True,
        also=(" && stops_are_stored(runner))", ")"),
    ),
    Mutation("records-not-swept", 14, "node/runtime.c", "records_sweep(", "(void)(", True),
    Mutation(
        "old-run-as-evidence",
        11,
        "lifecycle/check.c",
        "&& check->was_seen_failing;",
        "&& state->status != HEALTH_PASSING;",
        True,
    ),
    Mutation("late-reports", 13, "server/heartbeats.c", "lateness > 0", "0", True),
]


def command_for(output: str) -> list[str]:
    """How the release build makes that file."""
    commands = subprocess.run(
        ["ninja", "-t", "commands", "-s", output], cwd=BUILD, check=True, capture_output=True
    )
    return shlex.split(commands.stdout.decode())


def replace_after(command: list[str], flag: str, value: Path) -> None:
    command[command.index(flag) + 1] = str(value)


def build_mutant(mutation: Mutation, text: str, folder: Path) -> Path:
    source, mutant = folder / "mutated.c", folder / "sim"
    source.write_text(text)
    compile_it = command_for(f"libcore.a.p/src_{mutation.file.replace('/', '_')}.o")
    compile_it = [word for word in compile_it if Path(word).name != "ccache"]
    for flag, path in {"-c": source, "-o": folder / "mutated.o", "-MF": folder / "mutated.d"}.items():
        replace_after(compile_it, flag, path)
    subprocess.run([*compile_it, "-w", "-O0", "-g0"], cwd=BUILD, check=True)

    link = command_for("sim")
    replace_after(link, "-o", mutant)
    link.insert(link.index("-o") + 2, str(folder / "mutated.o"))
    subprocess.run([*link, "-s"], cwd=BUILD, check=True)
    return mutant


def try_mutation(mutation: Mutation) -> tuple[bool, str]:
    """Whether it was caught, and how."""
    text = (ROOT / "src" / mutation.file).read_text()
    for old, new in mutation.edits:
        if (found := text.count(old)) != 1:
            return (
                False,
                f"it no longer applies: src/{mutation.file} has {old!r} {found} times. Write it anew.",
            )
        text = text.replace(old, new)
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        try:
            mutant = build_mutant(mutation, text, Path(folder))
        except subprocess.CalledProcessError:
            return False, "it no longer builds. Write it anew."
        play = [
            str(mutant),
            "1",
            str(RARE_SEEDS_MAX if mutation.is_rare else SEEDS_MAX),
            str(mutation.invariant),
        ]
        lines = subprocess.run(play, capture_output=True, errors="replace").stdout.splitlines()
    failures = [line for line in lines if line.startswith("seed ")]
    for line in failures:
        if f" breaks invariant {mutation.invariant} " in line:
            return True, line
    return False, f"invariant {mutation.invariant} was not broken. " + " ".join(failures[:1])


def try_all(names: list[str], rare: bool = False) -> dict[str, tuple[bool, str]]:
    """The release build's `sim` must be up to date."""
    chosen = [
        mutation for mutation in MUTATIONS if (mutation.name in names if names else mutation.is_rare == rare)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return {mutation.name: outcome for mutation, outcome in zip(chosen, pool.map(try_mutation, chosen))}


def main(names: list[str]) -> int:
    rare = names == ["--rare"]
    names = [] if rare else names
    if unknown := set(names) - {mutation.name for mutation in MUTATIONS}:
        sys.exit(f"no such mutation: {', '.join(sorted(unknown))}")
    outcomes = try_all(names, rare)
    for name, (caught, how) in outcomes.items():
        print(f"{'caught' if caught else 'MISSED'} {name}: {how}")
    return int(not all(caught for caught, _ in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
