#include "agent/config_leftovers.h"

#include <string.h>

#define warn(path, ...) diagnostics_warn(diagnostics, config_files_where(files, path), __VA_ARGS__)

static void give_up_name(char **name, const char *path, const struct config_files *files,
                         struct diagnostics *diagnostics)
{
    if (!text_equal_nocase(*name, "nomad") && !text_equal_nocase(*name, "nomad-client"))
        return;
    warn(path, "%s has no effect: Nomad's agents look for each other as \"%s\", so muster uses its own name",
         path, *name);
    free_text(name);
}

static void check_bridge(const struct node_config *client, const struct config_files *files,
                         struct diagnostics *diagnostics)
{
    if (text_equal(client->bridge_network_name, "nomad"))
        warn("client.bridge_network_name",
             "that is Nomad's bridge. While Nomad runs here too, write: bridge_network_name = \"muster\"");
    if (text_equal(client->bridge_network_subnet, "172.26.64.0/20"))
        warn("client.bridge_network_subnet", "those are Nomad's addresses. While Nomad runs here too, write: "
                                             "bridge_network_subnet = \"172.26.80.0/20\"");
}

/* The warning has no place, since such a line may hold a cloud's credentials. */
static void drop_cloud_joins(struct strlist *addresses, struct diagnostics *diagnostics)
{
    struct strlist kept = {0};
    vec_each (address, addresses)
        if (!strstr(text_or_empty(*address), "provider="))
            strlist_add(&kept, *address);
    if (kept.len < addresses->len)
        diagnostics_warn(diagnostics, (struct span){0},
                         "\"provider=\" in retry_join has no effect in muster: it asks no cloud for servers");
    strlist_clear(addresses);
    *addresses = kept;
}

/* Their names start with "env_", and muster runs none of them anyway. */
static bool are_cloud_fingerprints(const char *list)
{
    AUTO(strlist_clear) struct strlist names = {0};
    strlist_split(&names, list, ',');
    vec_each (name, &names)
        if (!text_starts_with(text_trim(*name), "env_"))
            return false;
    return true;
}

/* The node's own, each with the name that it had before Nomad 1.0, and that Nomad still reads. */
static const char *const node_options[][2] = {
    {"driver.allowlist", "driver.whitelist"}, {"driver.denylist", "driver.blacklist"},
    {"env.denylist", "env.blacklist"},        {"user.denylist", "user.blacklist"},
    {"user.checked_drivers", NULL},
};

static bool is_idle_option(const char *name, const char *value)
{
    if (text_equal(name, "fingerprint.denylist") || text_equal(name, "fingerprint.blacklist"))
        return !are_cloud_fingerprints(value);
    if (text_equal(name, "fingerprint.network.disallow_link_local"))
        return !text_equal(value, "true");
    for (size_t i = 0; i < ARRAY_LEN(node_options); i++)
        if (text_equal(name, node_options[i][0]) || text_equal(name, node_options[i][1]))
            return false;
    return !plugins_config_knows_option(name);
}

static void settle_options(struct strmap *options, const struct config_files *files,
                           struct diagnostics *diagnostics)
{
    vec_each (option, options) {
        AUTO(free_text) char *path = text_format("client.options.%s", option->key);
        if (is_idle_option(option->key, option->value))
            warn(path, "\"%s\" has no effect in muster", option->key);
    }
    for (size_t i = 0; i < ARRAY_LEN(node_options); i++) {
        const char *name = node_options[i][0], *older = node_options[i][1];
        AUTO(free_text) char *value = older ? text_dup(strmap_get(options, older)) : NULL;
        if (value && !strmap_get(options, name))
            strmap_set(options, name, value);
    }
    if (text_is_empty(strmap_get(options, "driver.allowlist")))
        strmap_remove(options, "driver.allowlist"); /* An empty one allows all. */
}

static void check_scheduling(const struct scheduler_config *config, const struct config_files *files,
                             struct diagnostics *diagnostics)
{
    if (scheduler_config_asks_preemption(config))
        warn("server.default_scheduler_config.preemption_config", NO_PREEMPTION);
    if (config->pauses_evaluations)
        warn("server.default_scheduler_config.pause_eval_broker",
             "\"pause_eval_broker\" has no effect in muster");
}

void config_settle_leftovers(struct agent_config *config, const struct config_files *files,
                             struct diagnostics *diagnostics)
{
    if (config->consul) {
        give_up_name(&config->consul->server_service_name, "consul.server_service_name", files, diagnostics);
        give_up_name(&config->consul->client_service_name, "consul.client_service_name", files, diagnostics);
    }
    struct node_config *client = &config->client;
    check_bridge(client, files, diagnostics);
    drop_cloud_joins(&client->server_join.retry_join, diagnostics);
    if (client->server_join.retry_max)
        warn("client.server_join.retry_max", "\"retry_max\" has no effect in muster: a node never gives up");
    if (client->server_join.retry_interval)
        warn("client.server_join.retry_interval",
             "\"retry_interval\" has no effect in muster: a node tries again within 2 s");
    settle_options(&client->options, files, diagnostics);
    check_scheduling(&config->server.settings.default_scheduler_config, files, diagnostics);
}
