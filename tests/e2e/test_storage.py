"""Host volumes, and data that follows an allocation to its replacement."""

import pytest

from group_jobs import block, job, shell, task
from harness import wait_for


@pytest.mark.root
@pytest.mark.parametrize("driver", ["exec", "docker"])
@pytest.mark.cgroups
def test_host_volumes_are_mounted_as_declared(muster, tmp_path, request, driver):
    image = {}
    if driver == "docker":
        request.getfixturevalue("docker").images.publish("box")
        image = {"image": "box"}
    for name in ("open", "sealed"):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o777)
    (tmp_path / "sealed/note").write_text("kept\n")
    offered = (
        block('host_volume "open"', path=str(tmp_path / "open")),
        block('host_volume "sealed"', path=str(tmp_path / "sealed")),
    )
    muster.start(block("client", *offered))

    muster.run(
        job(
            block('volume "out"', type="host", source="open"),
            block('volume "in"', type="host", source="sealed", read_only=True),
            task(
                "copy",
                shell("cp /in/note /out/copy && ! touch /in/new", driver, **image),
                block("volume_mount", volume="out", destination="/${NOMAD_META_place}"),
                block("volume_mount", volume="in", destination="/in"),
                block("meta", place="out"),
            ),
            kind="batch",
        )
    )
    muster.wait_for_allocations("job", status="complete")
    assert (tmp_path / "open/copy").read_text() == "kept\n"

    muster.stop_job("job", purge=True)
    muster.api.put("/v1/system/gc")
    wait_for(lambda: not any((muster.data_dir / "alloc").iterdir()), "the directory to go")
    assert (tmp_path / "open/copy").exists() and (tmp_path / "sealed/note").exists()


@pytest.mark.parametrize("sticky", [True, False])
def test_a_sticky_disk_follows_an_update(muster, sticky):
    muster.start()
    for version in ("one", "two"):
        script = f"echo {version} | tee -a local/f tmp/f >>../alloc/data/f"
        script += "; cat local/f ../alloc/data/f tmp/f; sleep 1000"
        muster.run(job(block("ephemeral_disk", sticky=sticky), task("db", shell(script))))

        def printed(version=version):
            text = muster.task_log(muster.allocations("job")[-1], "db")
            return text.count(version) == 3 and text.split()

        lines = wait_for(printed, f"version {version}")
    assert lines == (["one", "two", "one", "two", "two"] if sticky else ["two"] * 3)
