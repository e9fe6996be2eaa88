/* The life of the agent's process: start, signals and shutdown. */
#include "agent/agent.h"

#include "agent/parts.h"
#include "agent/service_manager.h"
#include "base/log.h"
#include "node/runtime.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

struct agent {
    struct agent_parts parts;
    const struct config_inputs *inputs;
    struct signal_watch interrupt, terminate, hang_up;
    bool stopping;
    struct error *err;
    bool has_failed;
};

static void on_node_stopped(UNUSED void *context)
{
    loop_stop();
}

static void begin_shutdown(struct agent *agent)
{
    if (agent->stopping) {
        /* As safe as a crash, which everything is built to survive. */
        log_warn("agent", "stopping at once");
        _exit(1);
    }
    agent->stopping = true;
    service_manager_notify("STOPPING=1");
    if (!agent->parts.node) {
        log_info("agent", "stopping");
        loop_stop();
        return;
    }
    log_info("agent",
             agent->parts.config->dev_mode ? "stopping, with all tasks" : "stopping; tasks keep running");
    node_runtime_stop(agent->parts.node, on_node_stopped, NULL);
}

static void on_failed(struct agent_parts *parts, const struct error *why)
{
    struct agent *agent = CONTAINER_OF(parts, struct agent, parts);
    *agent->err = *why;
    agent->has_failed = true;
    if (!agent->stopping)
        begin_shutdown(agent);
}

static void on_interrupt(struct signal_watch *watch)
{
    begin_shutdown(CONTAINER_OF(watch, struct agent, interrupt));
}

static void on_terminate(struct signal_watch *watch)
{
    begin_shutdown(CONTAINER_OF(watch, struct agent, terminate));
}

static void on_hang_up(struct signal_watch *watch)
{
    struct agent *agent = CONTAINER_OF(watch, struct agent, hang_up);
    AUTO(agent_config_clear) struct agent_config fresh = {0};
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    if (agent_config_load(agent->inputs, &fresh, &diagnostics) < 0) {
        vec_each (problem, &diagnostics)
            if (problem->severity == SEVERITY_ERROR)
                log_error("agent", "not reloaded: %s:%zu: %s", text_or(problem->file, "configuration"),
                          problem->line, problem->message);
        return;
    }
    text_set(&agent->parts.config->log_level, fresh.log_level);
    log_level_parse(fresh.log_level, &log_threshold);
    tls_part_reload(&agent->parts.tls, agent->parts.config, &fresh.tls);
    agent_parts_reload_vault(&agent->parts, &fresh.vault);
    log_info("agent", "reloaded log_level (%s); other settings take a restart",
             log_level_name(log_threshold));
}

static void allow_all_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void serve(struct agent *agent)
{
    const struct agent_config *config = agent->parts.config;
    const char *roles = config->client.enabled ? "node" : "server";
    log_info("agent", "muster %s runs as %s \"%s\" in datacenter %s, with its data in %s", MUSTER_VERSION,
             config->client.enabled && config->server.enabled ? "server and node" : roles, config->name,
             config->datacenter, agent->parts.data_dir.path);
    signal_watch_start(&agent->interrupt, SIGINT, on_interrupt);
    signal_watch_start(&agent->terminate, SIGTERM, on_terminate);
    signal_watch_start(&agent->hang_up, SIGHUP, on_hang_up);
    if (agent->parts.node)
        node_runtime_start(agent->parts.node);
    else if (!config->server.etcd)
        log_info("agent", "ready for jobs at %s://%s", config->tls.http ? "https" : "http",
                 config->advertise.http);
    /* Other machines are not waited for: they may be starting too. */
    if (!agent_parts_stand_alone(&agent->parts))
        service_manager_notify("READY=1");
    loop_run();
}

int agent_run(struct agent_config *config, const struct config_inputs *inputs, struct error *err)
{
    log_level_parse(config->log_level, &log_threshold);
    log_as_json = config->log_json;
    if (log_file_open(&config->log_file, err) < 0)
        return -1;
    service_manager_open();
    allow_all_descriptors();
    loop_init();

    struct agent agent = {.parts = {.config = config, .failed = on_failed}, .inputs = inputs, .err = err};
    int result = agent_parts_open(&agent.parts, err);
    if (result == 0)
        serve(&agent);

    agent_parts_close(&agent.parts);
    signal_watch_stop(&agent.interrupt);
    signal_watch_stop(&agent.terminate);
    signal_watch_stop(&agent.hang_up);
    loop_finish();
    data_dir_release(&agent.parts.data_dir);
    return agent.has_failed ? -1 : result;
}
