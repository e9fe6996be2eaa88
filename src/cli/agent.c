/* The commands that need no running agent: starting one, checking its files, and naming this release. */
#include "agent/agent.h"
#include "base/log.h"
#include "cli/command.h"

#include <stdio.h>

/* Each flag that stands for one setting, with that setting's path. */
#define SETTING_FLAGS(X)                                                                                     \
    X("server", NULL, "server.enabled", "Run the server role, which stores jobs and places them.")           \
    X("client", NULL, "client.enabled", "Run the node role, which runs tasks.")                              \
    X("data-dir", "PATH", "data_dir", "Where state and allocations are kept.")                               \
    X("bind", "ADDRESS", "bind_addr", "The address to listen on. The default is 127.0.0.1.")                 \
    X("log-level", "LEVEL", "log_level", "TRACE, DEBUG, INFO, WARN, ERROR or OFF.")                          \
    X("node", "NAME", "name", "This agent's name. The default is the host's.")                               \
    X("dc", "NAME", "datacenter", "This agent's datacenter. The default is dc1.")                            \
    X("region", "NAME", "region", "This agent's region. The default is global.")                             \
    X("servers", "HOST:PORT,...", "client.servers", "The servers that a node joins.")                        \
    X("node-class", "NAME", "client.node_class", "The node's class, for constraints.")                       \
    X("node-pool", "NAME", "client.node_pool", "The node's pool.")                                           \
    X("network-interface", "NAME", "client.network_interface", "The interface whose address tasks get.")     \
    X("alloc-dir", "PATH", "client.alloc_dir", "Where allocations go, if not in the data directory.")        \
    X("state-dir", "PATH", "client.state_dir", "Where the node's state goes, if not in the data directory.") \
    X("acl-enabled", NULL, "acl.enabled", "Ask callers for ACL tokens.")                                     \
    X("consul-address", "ADDRESS", "consul.address", "Register services in the Consul at this address.")     \
    X("consul-token", "TOKEN", "consul.token", "Consul's ACL token. CONSUL_HTTP_TOKEN keeps it out of ps.")  \
    X("consul-auth", "USER:PASSWORD", "consul.auth", "HTTP basic authentication for Consul.")                \
    X("consul-ssl", NULL, "consul.ssl", "Reach Consul over TLS.")                                            \
    X("consul-verify-ssl", NULL, "consul.verify_ssl", "Verify Consul's certificate. On by default.")         \
    X("consul-ca-file", "PATH", "consul.ca_file", "The authority that signed Consul's certificate.")         \
    X("consul-cert-file", "PATH", "consul.cert_file", "The certificate to show to Consul.")                  \
    X("consul-key-file", "PATH", "consul.key_file", "That certificate's key.")

static const struct flag agent_flags[] = {
    {"dev", NULL, "Run a server and a node with raw_exec, for trying things out. Tasks end with the agent."},
    {"config", "PATH", "A file, or a directory of .hcl and .json files. Repeat it for more: later ones win."},
    {"meta", "KEY=VALUE", "Metadata of the node, for constraints. May be repeated."},
    {"bootstrap-expect", "NUMBER", "How many servers there are.", &type_int},
#define AS_FLAG(name, argument, path, help) {name, argument, help},
    SETTING_FLAGS(AS_FLAG) //
    {0},
};

static void read_setting_flags(const struct invocation *invocation, struct strmap *settings)
{
#define AS_PAIR(name, argument, path, help) {name, path},
    static const char *const pairs[][2] = {{"bootstrap-expect", "server.bootstrap_expect"},
                                           SETTING_FLAGS(AS_PAIR)};
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++)
        if (flag_text(invocation, pairs[i][0]))
            strmap_set(settings, pairs[i][1], flag_text(invocation, pairs[i][0]));
}

/* Whatever collects a JSON log chokes on a line that is not JSON. */
static void log_diagnostics(const struct diagnostics *diagnostics)
{
    vec_each (each, diagnostics) {
        enum log_level level = each->severity == SEVERITY_ERROR ? LOG_ERROR : LOG_WARN;
        if (each->file)
            log_write(level, "config", "%s:%zu:%zu: %s", each->file, each->line, each->column, each->message);
        else
            log_write(level, "config", "%s", each->message);
    }
}

static int load_and_report(const struct config_inputs *inputs, struct agent_config *config, bool is_starting)
{
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    int result = agent_config_load(inputs, config, &diagnostics);
    log_as_json = is_starting && config->log_json;
    if (log_as_json) {
        log_diagnostics(&diagnostics);
        return result;
    }
    AUTO(buf_clear) struct buf report = {0};
    diagnostics_render(&diagnostics, SEVERITY_WARNING, &report);
    diagnostics_render(&diagnostics, SEVERITY_ERROR, &report);
    fputs(buf_text(&report), stderr);
    return result;
}

static int run_agent(const struct invocation *invocation)
{
    AUTO(config_inputs_clear) struct config_inputs inputs = {.dev_mode = flag_is_on(invocation, "dev")};
    flag_all(invocation, "config", &inputs.paths);
    read_setting_flags(invocation, &inputs.settings);
    struct error err;
    if (flag_pairs(invocation, "meta", &inputs.meta, &err) < 0)
        return fail_with(&err);

    AUTO(agent_config_clear) struct agent_config config = {0};
    if (load_and_report(&inputs, &config, true) < 0)
        return 1;
    if (agent_run(&config, &inputs, &err) == 0)
        return 0;
    if (!log_as_json)
        return fail_with(&err);
    log_write(LOG_ERROR, "agent", "%s", err.message);
    return 1;
}

static void print_choices(const struct agent_config *config)
{
    const struct server_role_config *server = &config->server;
    if (!server->enabled) {
        puts("Registry: the one that the servers use\nStore:    the servers'");
        if (agent_config_searches_consul(config))
            printf("Servers:  \"%s\" in Consul at %s\n", config->consul->server_service_name,
                   config->consul->address);
        return;
    }
    if (config->catalog.mode == CATALOG_CONSUL)
        printf("Registry: Consul at %s\n", config->consul->address);
    else
        puts("Registry: the built-in catalog");
    if (server->etcd) {
        AUTO(free_text) char *endpoints = strlist_join(&server->etcd->endpoints, ", ");
        printf("Store:    etcd at %s, under %s\n", endpoints, server->etcd->prefix);
    } else if (text_is_empty(server->data_dir)) {
        printf("Store:    SQLite in %s/server\n", config->data_dir);
    } else {
        printf("Store:    SQLite in %s\n", server->data_dir);
    }
}

static int run_config_validate(const struct invocation *invocation)
{
    AUTO(config_inputs_clear) struct config_inputs inputs = {0};
    vec_each (path, &invocation->operands)
        strlist_add(&inputs.paths, *path);
    AUTO(agent_config_clear) struct agent_config config = {0};
    if (load_and_report(&inputs, &config, false) < 0)
        return 1;
    print_choices(&config);
    puts("Configuration is valid!");
    return 0;
}

static int run_version(UNUSED const struct invocation *invocation)
{
    puts("muster v" MUSTER_VERSION);
    return 0;
}

const struct command agent_commands[] = {
    {
        .name = "agent",
        .summary = "Run the agent",
        .details =
            "It reads Nomad's configuration files. Flags override them. Without -dev, tasks keep running "
            "when the agent stops, and the next agent takes them over.",
        .example = "muster agent -dev\nmuster agent -config=/etc/muster.d",
        .flags = {agent_flags},
        .run = run_agent,
    },
    {
        .name = "config validate",
        .operands = "PATH...",
        .least = 1,
        .most = ANY_NUMBER,
        .summary = "Check an agent's configuration without starting it",
        .example = "muster config validate /etc/muster.d",
        .run = run_config_validate,
    },
    {
        .name = "version",
        .summary = "Print muster's version",
        .example = "muster version",
        .run = run_version,
    },
    {0},
};
