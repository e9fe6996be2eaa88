#include "node/cni_plan.h"

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"

#include <string.h>
#include <unistd.h>

enum {
    LIST_MAX_BYTES = 1 << 20
};

int cni_parse(const char *json, struct value *out, struct error *err)
{
    return json_decode(&type_value, text_or_empty(json), strlen(text_or_empty(json)), 0, out, err);
}

char *cni_find_plugin(const struct node_config *config, const char *type, struct error *err)
{
    AUTO(strlist_clear) struct strlist directories = {0};
    strlist_split(&directories, config->cni_path, ':');
    vec_each (directory, &directories) {
        AUTO(free_text) char *path = text_format("%s/%s", *directory, text_or_empty(type));
        if (!text_is_empty(type) && !strchr(type, '/') && access(path, X_OK) == 0)
            return TAKE(path);
    }
    error_set(err, "the CNI plugin \"%s\" is not in %s: install containernetworking-plugins, or set cni_path",
              text_or_empty(type), config->cni_path);
    return NULL;
}

/* ---- Networks that the operator describes ---- */

/* A file that describes one plugin becomes a list of one. */
static int read_list(const char *path, struct value *list, struct error *err)
{
    AUTO(buf_clear) struct buf text = {0};
    AUTO(value_clear) struct value content = {0};
    if (file_read(path, LIST_MAX_BYTES, &text, err) < 0 || cni_parse(buf_text(&text), &content, err) < 0)
        return -1;
    if (!value_get_string(&content, "name"))
        return error_set(err, "it has no \"name\"");
    *list = value_copy(&content);
    if (!value_get(&content, "plugins")) {
        struct value plugins = {0};
        value_append(&plugins, value_copy(&content));
        value_set(list, "plugins", plugins);
    }
    return 0;
}

/* As an object with a member for each name. The first file to use a name has it. */
static struct value read_lists(const struct node_config *config)
{
    struct value lists = {.kind = VALUE_OBJECT};
    AUTO(strlist_clear) struct strlist files = {0};
    struct error err;
    directory_list(config->cni_config_dir, &files, &err);
    vec_each (file, &files) {
        if (!text_ends_with(*file, ".conflist") && !text_ends_with(*file, ".conf") &&
            !text_ends_with(*file, ".json"))
            continue;
        AUTO(free_text) char *path = text_format("%s/%s", config->cni_config_dir, *file);
        AUTO(value_clear) struct value list = {0};
        if (read_list(path, &list, &err) < 0)
            log_warn("node", "the CNI network in \"%s\" cannot be used: %s", path, err.message);
        else if (!value_get(&lists, value_get_string(&list, "name")))
            value_set(&lists, value_get_string(&list, "name"), value_copy(&list));
    }
    return lists;
}

void cni_list_networks(const struct node_config *config, struct strlist *names)
{
    AUTO(value_clear) struct value lists = read_lists(config);
    vec_each (list, &lists.object)
        strlist_add(names, list->key);
}

/* ---- The node's own bridge ---- */

void cni_bridge_subnets(const struct node_config *config, struct strlist *out)
{
    strlist_add(out, config->bridge_network_subnet);
    if (!text_is_empty(config->bridge_network_subnet_ipv6))
        strlist_add(out, config->bridge_network_subnet_ipv6);
}

static void write_addressing(struct json_writer *json, const struct node_config *config,
                             const char *state_dir)
{
    AUTO(strlist_clear) struct strlist subnets = {0};
    AUTO(free_text) char *leases = text_format("%s/cni", state_dir);
    cni_bridge_subnets(config, &subnets);

    json_begin_object(json_key(json, "ipam"));
    json_string(json_key(json, "type"), "host-local");
    json_string(json_key(json, "dataDir"), leases);
    json_begin_array(json_key(json, "ranges"));
    vec_each (subnet, &subnets) {
        json_begin_array(json);
        json_begin_object(json);
        json_string(json_key(json, "subnet"), *subnet);
        json_end_object(json);
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json_key(json, "routes"));
    vec_each (subnet, &subnets) {
        json_begin_object(json);
        json_string(json_key(json, "dst"), strchr(*subnet, ':') ? "::/0" : "0.0.0.0/0");
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static int describe_bridge(const struct node_config *config, const char *state_dir, struct value *list,
                           struct error *err)
{
    static const char firewall[] =
        "{\"type\":\"firewall\",\"backend\":\"iptables\",\"iptablesAdminChainName\":\"" CNI_ADMIN_CHAIN "\"}";
    static const char portmap[] =
        "{\"type\":\"portmap\",\"capabilities\":{\"portMappings\":true},\"snat\":true}";
    AUTO(buf_clear) struct buf text = {0};
    struct json_writer json = {.out = &text};
    json_begin_object(&json);
    json_string(json_key(&json, "cniVersion"), "0.4.0");
    json_string(json_key(&json, "name"), config->bridge_network_name);
    json_bool(json_key(&json, PLAN_IS_BRIDGE), true);
    json_begin_array(json_key(&json, "plugins"));

    json_begin_object(&json);
    json_string(json_key(&json, "type"), "bridge");
    json_string(json_key(&json, "bridge"), config->bridge_network_name);
    json_bool(json_key(&json, "ipMasq"), true);
    json_bool(json_key(&json, "isGateway"), true);
    json_bool(json_key(&json, "hairpinMode"), config->bridge_network_hairpin_mode);
    write_addressing(&json, config, state_dir);
    json_end_object(&json);

    json_raw(&json, firewall, strlen(firewall));
    json_raw(&json, portmap, strlen(portmap));
    json_end_array(&json);
    json_end_object(&json);
    return cni_parse(text.data, list, err);
}

/* ---- One allocation's plan ---- */

static struct value port_mappings(const struct allocated_ports *ports)
{
    static const char *const protocols[] = {"tcp", "udp"};
    struct value mappings = {.kind = VALUE_LIST};
    vec_each (port, ports)
        for (size_t i = 0; i < ARRAY_LEN(protocols); i++) {
            struct value mapping = {0};
            value_set(&mapping, "hostPort", (struct value){VALUE_INT, .integer = port->value});
            value_set(&mapping, "containerPort",
                      (struct value){VALUE_INT, .integer = port->to > 0 ? port->to : port->value});
            value_set(&mapping, "protocol", value_of_string(protocols[i]));
            /* As in Nomad, a port on the default network answers on all of the host's addresses. */
            if (!text_equal(text_or(port->host_network, "default"), "default"))
                value_set(&mapping, "hostIP", value_of_string(port->host_ip));
            value_append(&mappings, mapping);
        }
    return mappings;
}

static int complete_plugin(const struct node_config *config, const struct cni_wish *wish,
                           struct value *plugin, struct error *err)
{
    const char *addressing = value_get_string(value_get(plugin, "ipam"), "type");
    AUTO(free_text) char *program = cni_find_plugin(config, value_get_string(plugin, "type"), err);
    AUTO(free_text) char *helper = program && addressing ? cni_find_plugin(config, addressing, err) : NULL;
    if (!program || (addressing && !helper))
        return -1;

    const struct value *maps_ports = value_get(value_get(plugin, "capabilities"), "portMappings");
    if (maps_ports && maps_ports->kind == VALUE_BOOL && maps_ports->boolean) {
        struct value runtime = {0};
        value_set(&runtime, "portMappings", port_mappings(wish->ports));
        value_set(plugin, "runtimeConfig", runtime);
    }
    return 0;
}

static int find_list(const struct node_config *config, const struct cni_wish *wish, struct value *list,
                     struct error *err)
{
    if (!wish->network)
        return describe_bridge(config, wish->state_dir, list, err);
    AUTO(value_clear) struct value lists = read_lists(config);
    if (!value_get(&lists, wish->network))
        return error_set(err, "no file in %s describes the CNI network \"%s\"", config->cni_config_dir,
                         wish->network);
    *list = value_copy(value_get(&lists, wish->network));
    return 0;
}

char *cni_plan(const struct node_config *config, const struct cni_wish *wish, struct error *err)
{
    AUTO(value_clear) struct value list = {0};
    if (find_list(config, wish, &list, err) < 0)
        return NULL;
    struct value *plugins = map_find(&list.object, "plugins");
    if (plugins->kind != VALUE_LIST || !plugins->list.len) {
        error_set(err, "the CNI network \"%s\" lists no plugins", text_or_empty(wish->network));
        return NULL;
    }
    vec_each (plugin, &plugins->list)
        if (complete_plugin(config, wish, plugin, err) < 0)
            return NULL;

    AUTO(buf_clear) struct buf arguments = {0};
    buf_add_text(&arguments, "IgnoreUnknown=true");
    vec_each (argument, wish->arguments) {
        if (strpbrk(argument->key, ";=") || strchr(text_or_empty(argument->value), ';')) {
            error_of_kind(err, ERROR_INVALID, "the CNI argument \"%s\" holds a separator", argument->key);
            return NULL;
        }
        buf_printf(&arguments, ";%s=%s", argument->key, text_or_empty(argument->value));
    }
    value_set(&list, PLAN_ARGUMENTS, value_of_string(arguments.data));
    return json_encode_text(&type_value, &list, 0);
}
