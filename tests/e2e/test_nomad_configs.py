"""Agent configurations as they are written for Nomad."""

import json
import subprocess
import time

import pytest

from fake_node import FakeNode
from group_jobs import NO_RESCHEDULE, block, job, shell, task
from harness import BUILD, Muster, wait_for
from harness.paths import find_program

# Every key in the configuration pages of Nomad 1.6.3, and in its three drivers' plugin options, by block.
# A slash nests blocks. Keys that share a value share an entry.
HONOURED = {
    "": {
        "name datacenter region": "x",
        "data_dir log_file": "/tmp/x",
        "bind_addr": "127.0.0.2",
        "log_level": "WARN",
        "log_json": True,
        "log_rotate_bytes log_rotate_max_files": 5,
        "log_rotate_duration": "1h",
        "http_api_response_headers": {"A": "b"},
    },
    "addresses": {"http rpc": "127.0.0.2"},
    "advertise": {"http rpc": "127.0.0.2:80"},
    "ports": {"http rpc": 80},
    "limits": {"http_max_conns_per_client": 5},
    "acl": {
        "enabled": True,
        "token_ttl policy_ttl role_ttl token_min_expiration_ttl token_max_expiration_ttl": "1h",
    },
    "tls": {
        "ca_file cert_file key_file": "/tmp/x",
        "http rpc verify_https_client verify_server_hostname tls_prefer_server_cipher_suites": True,
        "tls_cipher_suites": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
        "tls_min_version": "tls13",
    },
    "consul": {
        "address": "127.0.0.1:8501",
        "auth token ca_file cert_file key_file": "x",
        "client_service_name client_http_check_name": "x",
        "server_service_name server_http_check_name server_rpc_check_name": "x",
        "allow_unauthenticated auto_advertise checks_use_advertise client_auto_join": True,
        "share_ssl ssl verify_ssl": True,
        "tags": ["x"],
        "timeout": "1s",
    },
    "vault": {
        "address": "http://127.0.0.1:8200",
        "enabled allow_unauthenticated tls_skip_verify": True,
        "create_from_role ca_file ca_path cert_file key_file namespace tls_server_name token": "x",
        "task_token_ttl": "1h",
    },
    "server/default_scheduler_config": {
        "scheduler_algorithm": "spread",
        "memory_oversubscription_enabled reject_job_registration": True,
    },
    "server": {
        "enabled": True,
        "bootstrap_expect event_buffer_size": 1,
        "enable_event_broker": True,
        "data_dir": "/tmp/x",
        "node_gc_threshold job_gc_interval job_gc_threshold eval_gc_threshold batch_eval_gc_threshold": "1h",
        "deployment_gc_threshold heartbeat_grace min_heartbeat_ttl failover_heartbeat_ttl": "1h",
        "max_heartbeats_per_second": 5.5,
    },
    "client": {
        "enabled disable_remote_exec bridge_network_hairpin_mode": True,
        "alloc_dir state_dir cni_path cni_config_dir cgroup_parent": "/tmp/x",
        "chroot_env meta": {"/a": "/b"},
        "max_kill_timeout": "1m",
        "network_interface node_class node_pool bridge_network_name": "x",
        "cpu_total_compute memory_total_mb disk_total_mb disk_free_mb gc_max_allocs": 5,
        "min_dynamic_port max_dynamic_port": 25000,
        "servers": ["127.0.0.1"],
        "bridge_network_subnet": "10.9.0.0/24",
    },
    "client/options": {
        '"driver.allowlist" "driver.denylist" "env.denylist" "user.denylist" "user.checked_drivers"': "x",
        '"driver.whitelist" "driver.blacklist" "env.blacklist" "user.blacklist"': "x",
    },
    "client/server_join": {"retry_join start_join": ["127.0.0.1"]},
    "client/reserved": {"cpu cores memory disk": 1, "reserved_ports": "22"},
    "client/artifact": {
        "http_read_timeout git_timeout": "1m",
        "http_max_size decompression_size_limit": "1GB",
        "decompression_file_count_limit": 5,
        "set_environment_variables": "A,B",
    },
    "client/template": {
        "function_denylist": ["env"],
        "disable_file_sandbox": True,
        "wait wait_bounds": {"min": "1s", "max": "2s"},
    },
    'client/host_volume "v"': {"path": "/tmp", "read_only": True},
    'client/host_network "n"': {"cidr": "10.0.0.0/8", "interface": "lo", "reserved_ports": "22"},
    'plugin "raw_exec"/config': {"enabled no_cgroups": True},
    'plugin "exec"/config': {
        "default_pid_mode default_ipc_mode": "host",
        "no_pivot_root": True,
        "allow_caps": ["chown"],
    },
    'plugin "docker"/config': {
        "endpoint": "unix:///tmp/x",
        "allow_privileged disable_log_collection": True,
        "pull_activity_timeout infra_image_pull_timeout": "1m",
        "pids_limit": 5,
        "allow_caps allow_runtimes extra_labels": ["chown"],
        "infra_image": "x",
    },
    'plugin "docker"/config/auth': {"config helper": "x"},
    'plugin "docker"/config/tls': {"cert key ca": "x"},
    'plugin "docker"/config/logging': {"type": "x", "config": {"a": "b"}},
    'plugin "docker"/config/gc': {"image container": True, "image_delay": "1m"},
    'plugin "docker"/config/gc/dangling_containers': {"enabled dry_run": True, "period creation_grace": "1m"},
    'plugin "docker"/config/volumes': {"enabled": True, "selinuxlabel": "z"},
    "telemetry": {
        "disable_hostname use_node_name publish_allocation_metrics publish_node_metrics": True,
        "filter_default disable_dispatched_job_summary_metrics prometheus_metrics": True,
        "collection_interval": "5s",
        "prefix_filter datadog_tags": ["+x"],
        "statsite_address statsd_address datadog_address": "127.0.0.1:8125",
    },
    "ui": {"enabled": True},
    "ui/consul": {"ui_url": "x"},
    "ui/label": {"text background_color text_color": "x"},
}
WARNED = {
    "": {
        "enable_debug enable_syslog leave_on_interrupt leave_on_terminate log_include_location": True,
        "plugin_dir syslog_facility": "x",
    },
    "limits": {"https_handshake_timeout rpc_handshake_timeout": "1s", "rpc_max_conns_per_client": 5},
    "acl": {"replication_token": "SECRET"},
    "tls": {"rpc_upgrade_mode": True},
    "autopilot": {
        "cleanup_dead_servers enable_redundancy_zones disable_upgrade_migration enable_custom_upgrades": True,
        "last_contact_threshold server_stabilization_time": "1s",
        "max_trailing_logs": 5,
    },
    "consul": {"grpc_ca_file grpc_address server_serf_check_name": "x", "server_auto_join": True},
    "server": {
        "authoritative_region license_path redundancy_zone upgrade_version": "x",
        "encrypt": "SECRET",
        "enabled_schedulers retry_join start_join": ["x"],
        "non_voting_server rejoin_after_leave": True,
        "num_schedulers retry_max job_max_priority job_default_priority": 100,
        "raft_protocol raft_multiplier raft_snapshot_threshold raft_trailing_logs job_tracked_versions": 3,
        "csi_volume_claim_gc_interval csi_volume_claim_gc_threshold csi_plugin_gc_threshold": "1h",
        "acl_token_gc_threshold raft_snapshot_interval retry_interval": "1h",
        "root_key_gc_interval root_key_gc_threshold root_key_rotation_threshold": "1h",
        "job_max_source_size": "1M",
    },
    "server/server_join": {"retry_join start_join": ["x"], "retry_max": 5, "retry_interval": "1s"},
    "server/plan_rejection_tracker": {"enabled": True, "node_threshold": 5, "node_window": "1m"},
    "server/default_scheduler_config": {"pause_eval_broker": True},
    "server/default_scheduler_config/preemption_config": {
        "batch_scheduler_enabled service_scheduler_enabled": True,
        "sysbatch_scheduler_enabled system_scheduler_enabled": True,
    },
    "server/raft_boltdb": {"no_freelist_sync": True},
    "server/search": {"fuzzy_enabled": True, "limit_query limit_results min_term_length": 5},
    "client": {
        "gc_interval": "1m",
        "gc_disk_usage_threshold gc_inode_usage_threshold gc_parallel_destroys": 5,
        "no_host_uuid": False,
    },
    "client/options": {
        '"fingerprint.allowlist" "fingerprint.denylist" "user.denylst" "docker.nvidia_runtime"': "cpu",
        '"fingerprint.network.disallow_link_local"': "false",
    },
    "client/server_join": {
        "retry_join": ["provider=aws secret_access_key=SECRET"],
        "retry_max": 5,
        "retry_interval": "1s",
    },
    "client/artifact": {"gcs_timeout hg_timeout s3_timeout": "1m", "disable_filesystem_isolation": True},
    "client/template": {
        "max_stale block_query_wait": "1m",
        "consul_retry vault_retry nomad_retry": {"attempts": 1},
    },
    "client/drain_on_shutdown": {"deadline": "1h", "force ignore_system_jobs": True},
    "telemetry": {
        "circonus_submission_interval": "5s",
        "circonus_api_token circonus_submission_url": "SECRET",
        "circonus_api_app circonus_api_url circonus_check_id circonus_check_instance_id": "x",
        "circonus_check_search_tag circonus_check_display_name circonus_check_tags": "x",
        "circonus_broker_id circonus_broker_select_tag": "x",
        "circonus_check_force_metric_activation": True,
    },
    "ui/content_security_policy": {
        "connect_src default_src form_action frame_ancestors img_src script_src style_src": ["*"]
    },
    "ui/vault": {"ui_url": "x"},
    'plugin "docker"': {"args": ["x"]},
    'plugin "docker"/config': {"nvidia_runtime": "x"},
    'plugin "raw_exec"/config': {"no_cgroups": False},
    'plugin "podman"/config': {"socket_path": "x"},
}
# They are about something that muster never does.
MOOT = {
    "": {"disable_anonymous_signature disable_update_check": True},
    "addresses": {"serf": "127.0.0.1"},
    "advertise": {"serf": "127.0.0.1"},
    "ports": {"serf": 4648},
    "audit": {"enabled": False},
    'audit/sink "s"': {
        "type delivery_guarantee format mode path rotate_duration": "x",
        "rotate_bytes rotate_max_files": 5,
    },
    'audit/filter "f"': {"type": "HTTPEvent", "endpoints stages operations": ["x"]},
}
# Protections that muster cannot give.
REFUSED = {
    "audit": {"enabled": True},
    'sentinel/import "i"': {"path": "x", "args": ["x"]},
    "consul": {"allow_unauthenticated": False, "namespace": "x"},
}

# What some of those keys need beside them.
BASE = """
data_dir = "/tmp/data"
server {
  enabled = true
  etcd { endpoints = ["http://127.0.0.1:2379"] }
}
client {
  host_volume "v" { path = "/tmp" }
}
consul {
  cert_file = "c"
  key_file  = "k"
}
vault { enabled = true }
tls {
  http      = true
  rpc       = true
  ca_file   = "a"
  cert_file = "c"
  key_file  = "k"
}
"""


def hcl_value(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f'"{key}" = {json.dumps(item)}' for key, item in value.items()) + " }"
    return json.dumps(value)


def each_setting(table, replacement=None):
    for path, entries in table.items():
        for keys, value in entries.items():
            for key in keys.split():
                text = f"{key} = {hcl_value(replacement or value)}"
                for header in reversed(path.split("/") if path else []):
                    text = block(header, text)
                yield text


def validate(directory, *texts):
    files = [directory / f"{number}.hcl" for number in range(len(texts))]
    for file, text in zip(files, texts):
        file.write_text(text)
    command = [BUILD / "muster", "config", "validate", *files]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    "table, expected",
    [(HONOURED, (0, 0, 0)), (MOOT, (0, 0, 0)), (WARNED, (0, 1, 0)), (REFUSED, (1, 0, 1))],
    ids=["honoured", "moot", "warned", "refused"],
)
def test_every_documented_key_is_taken_or_is_one_message(tmp_path, table, expected):
    wrong = {}
    for setting in each_setting(table):
        result = validate(tmp_path, BASE, setting)
        outcome = (result.returncode, result.stderr.count("warning: "), result.stderr.count("error: "))
        if outcome != expected or "SECRET" in result.stderr:
            wrong[setting] = result.stderr
    assert not wrong, "\n".join(f"{setting}\n{report}" for setting, report in wrong.items())


def test_every_honoured_key_is_read_and_not_just_skipped(tmp_path):
    settings = list(each_setting(HONOURED, replacement=[[["fits no setting"]]]))
    for start in range(0, len(settings), 40):
        batch = settings[start : start + 40]
        report = validate(tmp_path, BASE, *batch).stderr
        for number, setting in enumerate(batch, 1):
            assert any(f"/{number}.hcl:" in line and "error" in line for line in report.splitlines()), setting


def test_validate_reports_every_problem_and_then_the_registry_and_store(tmp_path):
    # Each line, and what is to be said of it.
    mistakes = [
        (r'bind_addr = "{{ GetInterfaceIP \"absent0\" }}"', "matches nothing"),
        ('advertise { http = "{{ GetNothing }}" }', "GetNothing"),
        ("client {", 'servers = ["host:4647"]'),
        ("  enabled = true",),
        ('  bridge_network_subnet = "wide"', '"10.0.0.0/24"'),
        ('  bridge_network_name = "a-name-that-is-too-long"', "at most 15 bytes"),
        ('  reserved { reserved_ports = "ssh", cores = "all" }', '"22,8000-8100"', '"0-1,4"'),
        ('  artifact { http_max_size = "big", git_timeout = "-1s" }', '"100GB"', "not be negative"),
        ('  host_volume "a" { path = "here" }', "absolute"),
        ('  host_volume "b" { path = "/tmp" }',),
        ('  node_pool = "all"', "is for jobs"),
        ("  options {",),
        ('    "docker.cleanup.image" = "maybe"', "true or false"),
        ('    "docker.cleanup.image.delay" = "soon"', '"soon"'),
        ("} }",),
        ("consul {",),
        ("  allow_unauthenticated = false", "allow_unauthenticated = true"),
        ('  namespace = "ours"', 'namespace = "default"'),
        ('  cert_file = "c"', 'key_file = "PATH"'),
        ('  address = "ftp://consul"', '"127.0.0.1:8500"'),
        ("  client_auto_join = false }",),
        ('plugin "exec" { config {',),
        ('  default_pid_mode = "shared"', '"private" or "host"'),
        ('  allow_caps = ["net_rav", "chwon"] } }', '"net_raw"', '"chown"'),
        ('plugin "docker" { config {',),
        ('  endpoint = "/run/docker.sock"', "unix:///var/run/docker.sock"),
        ('  allow_caps = ["sys_admn"] } }', '"sys_admin"'),
        ('catalog { domain = "a b", leaf_cert_ttl = "1s" }', "DNS name", "at least 5s"),
        (
            'server { job_gc_interval = "-1s", max_heartbeats_per_second = -1 }',
            "interval must",
            "second must",
        ),
    ]
    report = validate(tmp_path, "\n".join(line for line, *_ in mistakes)).stderr
    for number, (_, *expected) in enumerate(mistakes, 1):
        said = [line for line in report.splitlines() if f"0.hcl:{number}:" in line]
        assert len(said) == len(expected) and all(words in "".join(said) for words in expected), report
    assert 'data_dir = "/var/lib/muster"' in report

    as_json = json.dumps({"plugin": {"exec": {"config": {"default_ipc_mode": "x"}}}}, indent=1)
    assert "1.hcl:5:" in validate(tmp_path, BASE, as_json).stderr
    assert '"10.0.0.1:4647"' in validate(tmp_path, BASE, 'client { servers = ["a:b"] }').stderr
    assert validate(tmp_path, 'data_dir = "/d\nserver { enabled = true }').stderr.count("error: ") == 1
    unheard = validate(tmp_path, BASE, 'advertise { http = "10.0.0.5" }').stderr
    assert "nothing will answer at 10.0.0.5:4646" in unheard and 'bind_addr = "0.0.0.0"' in unheard

    alone = validate(tmp_path, 'data_dir = "/d"\nserver { enabled = true }').stdout
    assert "Registry: the built-in catalog\nStore:    SQLite in /d/server\n" in alone
    shared = validate(tmp_path, BASE).stdout
    assert "Registry: Consul at 127.0.0.1:8500\nStore:    etcd at http://127.0.0.1:2379" in shared


def test_json_may_have_the_trailing_commas_that_nomad_takes(tmp_path):
    text = '{"data_dir": "/d", "server": {"enabled": true, "etcd": {"endpoints": ["http://a:1" , ],},\r\n},}'
    assert "etcd at http://a:1," in validate(tmp_path, text).stdout
    assert validate(tmp_path, text.replace(" , ", ",,")).returncode == 1


def test_a_message_does_not_quote_a_secret_that_shares_its_line(tmp_path):
    for secret in (
        {"consul": {"token": "SECRET"}},
        {"consul": {"auth": "a:SECRET"}},
        {"vault": {"Token": "SECRET"}},
        {"consul": {"token": ["SECRET"], "address": "http://a:SECRET@b:c"}},
    ):
        report = validate(tmp_path, BASE, json.dumps({"enable_debug": True, **secret, "regio": "x"})).stderr
        assert "enable_debug" in report and "regio" in report and "SECRET" not in report


def test_templates_reservations_and_log_settings_take_effect(muster, consul, tmp_path):
    loopback = '{{ GetAllInterfaces | include "flags" "loopback" | include "type" "IPv4" | attr "%s" }}'
    address = loopback % "address"
    muster.start(
        f"bind_addr = {json.dumps(address)}",
        block("addresses", http=f"{address} ::1"),
        block("advertise", http=address, rpc=f"{address}:4647"),
        block("consul", address=f"{address}:8500"),
        block(
            "client",
            block("reserved", cpu=7, memory=8, reserved_ports="22"),
            block('host_network "own"', interface=loopback % "name"),
            network_interface=loopback % "name",
        ),
        block("server", heartbeat_grace="33s"),
        block("telemetry", prometheus_metrics=True),
        f'log_json = true\nlog_file = "{tmp_path}/logs/"\nlog_rotate_bytes = 1\nlog_rotate_max_files = 2',
    )
    node = muster.api.get(f"/v1/node/{muster.api.get('/v1/nodes')[0]['ID']}")
    assert node["HTTPAddr"] == "127.0.0.1:4646"
    assert node["HostNetworks"]["own"]["Interface"] == "lo"
    reserved = node["ReservedResources"]
    assert (reserved["Cpu"]["CpuShares"], reserved["Memory"]["MemoryMB"]) == (7, 8)
    config = muster.api.get("/v1/agent/self")["config"]
    assert config["Telemetry"]["PrometheusMetrics"] and config["Server"]["HeartbeatGrace"] == "33s"
    consul.wait_for_instances("muster-client", passing=False)
    assert "the first of these only, 127.0.0.1." in muster.log

    assert muster.stop() == 0
    lines = [line for line in muster.log.splitlines() if line.startswith("{")]
    records = [json.loads(line) for line in lines]
    assert all(set(record) == {"@level", "@message", "@module", "@timestamp"} for record in records)
    assert any(record["@level"] == "info" and "ready for jobs" in record["@message"] for record in records)
    files = sorted((tmp_path / "logs").iterdir())
    assert files[-1].name == "muster.log"
    assert [file.read_text() for file in files] == [f"{line}\n" for line in lines[-3:]]


def test_what_is_reserved_or_denied_is_kept_from_jobs(muster):
    reserved = block("reserved", cpu=600, memory=600, disk=600, reserved_ports="22,20000-20008")
    older_options = block("options", '"env.blacklist" = "HIDDEN"', '"driver.whitelist" = "raw_exec"')
    sizes = {"cpu_total_compute": 1000, "memory_total_mb": 1000, "disk_total_mb": 1000, "disk_free_mb": 1000}
    client = block("client", reserved, older_options, max_dynamic_port=20009, **sizes)
    muster.start(client, env={"HIDDEN": "a", "SHOWN": "b"})

    def asking(*network, cpu=400, memory=400, disk=400):
        resources = block("resources", cpu=cpu, memory=memory)
        needs = block("network", block('port "any"'), *network), block("ephemeral_disk", size=disk)
        return job(*needs, task("t", shell('echo "$HIDDEN/$SHOWN/$NOMAD_PORT_any"; sleep 600'), resources))

    for dimension, text in {
        "cpu": asking(cpu=401),
        "memory": asking(memory=401),
        "disk": asking(disk=401),
        "network: reserved port collision ssh=22": asking(block('port "ssh"', static=22)),
    }.items():
        plan = muster.api.put("/v1/job/job/plan", {"Job": muster.parse(text)})
        assert plan["FailedTGAllocs"]["group"]["DimensionExhausted"] == {dimension: 1}
    muster.run(asking())
    (allocation,) = muster.wait_for_allocations("job")
    assert wait_for(lambda: muster.task_log(allocation, "t")) == "/b/20009\n"
    assert list(muster.api.get(f"/v1/node/{allocation['NodeID']}")["Drivers"]) == ["raw_exec"]


def test_a_silent_node_stays_up_for_the_heartbeats_grace(muster):
    muster.start(block("server", min_heartbeat_ttl="200ms", heartbeat_grace="3s"))
    node, began = FakeNode(), time.monotonic()
    assert node.register().status == 200
    wait_for(lambda: muster.api.get(f"/v1/node/{node.id}")["Status"] == "down")
    assert 3.2 <= time.monotonic() - began < 10  # The default grace is 10 s.


@pytest.mark.root
def test_the_bridge_has_the_name_addresses_and_hairpin_mode_that_it_is_given(muster):
    bridge = {"name": "ours0", "subnet": "10.9.8.0/24", "hairpin_mode": True}
    muster.start(block("client", **{f"bridge_network_{key}": value for key, value in bridge.items()}))
    muster.run(job(NO_RESCHEDULE, block("network", mode="bridge"), task("t", shell("sleep 600"))))
    (allocation,) = muster.wait_for_allocations("job")
    address = muster.api.get(f"/v1/allocation/{allocation['ID']}")["NetworkStatus"]["Address"]
    assert address.startswith("10.9.8.")
    command = [find_program("ip"), "-json", "-details", "link", "show", "master", "ours0"]
    (port,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert port["linkinfo"]["info_slave_data"]["hairpin"]


def test_a_node_finds_its_servers_in_consul_and_never_takes_nomads(muster, consul):
    nomads_names = block("consul", server_service_name="nomad", client_service_name="nomad-client")
    for name in ("nomad", "muster"):
        consul.register(ID=f"_nomad-server-{name}", Name=name, Tags=["rpc"], Address="127.0.0.1", Port=5647)
    node = Muster("second", port=6646).start(block("server", enabled=False), nomads_names, wait=False)
    wait_for(lambda: "it lists no muster server" in node.log)

    muster.start(nomads_names)
    wait_for(lambda: [each["Status"] for each in muster.api.get("/v1/nodes")] == ["ready", "ready"])
    assert len(node.api.get("/v1/nodes")) == 2
    assert "found server 127.0.0.1:4647" in node.log and "127.0.0.1:5647" not in node.log
    consul.wait_for_instances("muster-client", 2, passing=False)
    assert len(consul.instances("nomad")) == 1 and not consul.instances("nomad-client")
    assert muster.log.count("muster uses its own name") == 2
