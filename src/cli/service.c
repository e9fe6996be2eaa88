/* The commands about services in the built-in catalog. Health goes after Nomad's columns. */
#include "base/address.h"
#include "base/clock.h"
#include "cli/lookup.h"
#include "cli/output.h"

#include <stdio.h>
#include <string.h>

static char *tags_of(const struct value *item)
{
    struct buf text = {0};
    vec_each (tag, items_at(item, "Tags"))
        buf_printf(&text, "%s%s", text.len ? "," : "[", text_at(tag, ""));
    buf_add_text(&text, text.len ? "]" : "[]");
    return buf_take(&text);
}

static char *address_of(const struct value *instance)
{
    const char *host = text_at(instance, "Address");
    return int_at(instance, "Port") ? host_port_join(host, int_at(instance, "Port")) : text_dup(host);
}

static int say_none(void)
{
    say("No service registrations found\n");
    return 0;
}

static int list(struct client *client)
{
    AUTO(value_clear) struct value namespaces = {0};
    if (get_list(client, "/v1/services?all=true&checks=true", &namespaces) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &namespaces, &client->err);
    if (items_at(&namespaces, "")->len == 0)
        return say_none();

    bool shows_namespace = text_equal(client->namespace, "*");
    struct grid grid = {0};
    grid_row(&grid, "Service Name");
    if (shows_namespace)
        grid_cells(&grid, "Namespace");
    grid_cells(&grid, "Tags", "Passing", "Warning", "Critical");
    vec_each (namespace, items_at(&namespaces, "")) {
        vec_each (service, items_at(namespace, "Services")) {
            AUTO(free_text) char *tags = tags_of(service);
            grid_row(&grid, text_at(service, "ServiceName"));
            if (shows_namespace)
                grid_cells(&grid, text_at(namespace, "Namespace"));
            grid_cells(&grid, tags, int_cell(service, "Passing"), int_cell(service, "Warning"),
                       int_cell(service, "Critical"));
        }
    }
    grid_print(&grid);
    return 0;
}

/* The first line of its output, or else its notes. */
static char *check_summary(const struct value *check)
{
    const char *output = text_or(text_at(check, "Output"), text_at(check, "Notes"));
    return mem_dup(output, strcspn(output, "\r\n"));
}

static void print_in_full(const struct value *instance)
{
    AUTO(free_text) char *tags = tags_of(instance);
    AUTO(free_text) char *address = address_of(instance);
    struct grid grid = {0};
    grid_row(&grid, "ID", text_at(instance, "ID"));
    grid_row(&grid, "Service Name", text_at(instance, "ServiceName"));
    grid_row(&grid, "Namespace", text_at(instance, "Namespace"));
    grid_row(&grid, "Job ID", text_at(instance, "JobID"));
    grid_row(&grid, "Alloc ID", text_at(instance, "AllocID"));
    grid_row(&grid, "Node ID", text_at(instance, "NodeID"));
    grid_row(&grid, "Datacenter", text_at(instance, "Datacenter"));
    grid_row(&grid, "Address", address);
    grid_row(&grid, "Tags", tags);
    grid_row(&grid, "Status", text_at(instance, "Status"));
    vec_each (check, items_at(instance, "Checks")) {
        AUTO(free_text) char *summary = check_summary(check);
        AUTO(free_text)
        char *line = text_format("%s: %s. %s", text_at(check, "Name"), text_at(check, "Status"), summary);
        grid_row(&grid, "Check", line);
    }
    grid_print_pairs(&grid);
    say("\n");
}

static void print_instances(const struct value *instances)
{
    struct grid grid = {0}, failing = {0};
    grid_row(&grid, "Job ID", "Address", "Tags", "Node ID", "Alloc ID", "Status");
    grid_row(&failing, "Address", "Check", "Status", "Output");
    vec_each (instance, items_at(instances, "")) {
        AUTO(free_text) char *tags = tags_of(instance);
        AUTO(free_text) char *address = address_of(instance);
        grid_row(&grid, text_at(instance, "JobID"), address, tags, id_cell(instance, "NodeID"),
                 id_cell(instance, "AllocID"), text_at(instance, "Status"));
        vec_each (check, items_at(instance, "Checks")) {
            AUTO(free_text) char *summary = check_summary(check);
            if (!text_equal(text_at(check, "Status"), "passing"))
                grid_row(&failing, address, text_at(check, "Name"), text_at(check, "Status"), summary);
        }
    }
    grid_print(&grid);
    /* A script that cuts the columns expects one table. */
    if (failing.len > 1 && output_is_terminal()) {
        say_heading("Failing Checks");
        grid_print(&failing);
    }
    grid_clear(&failing);
}

static char *instances_path(const struct client *client)
{
    return client_path("/v1/service/%s?all=true&checks=true", operand(client->invocation, 0));
}

static int info(struct client *client)
{
    AUTO(free_text) char *path = instances_path(client);
    AUTO(value_clear) struct value instances = {0};
    if (get_list(client, path, &instances) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &instances, &client->err);
    if (items_at(&instances, "")->len == 0)
        return say_none();
    if (output_is_verbose())
        vec_each (instance, items_at(&instances, ""))
            print_in_full(instance);
    else
        print_instances(&instances);
    mention_next_page(client);
    return 0;
}

static void print_change(const struct value *instance, bool is_gone)
{
    AUTO(free_text) char *address = address_of(instance);
    AUTO(free_text) char *tags = tags_of(instance);
    const struct value *check =
        item_with(value_at(instance, "Checks"), "Status", text_at(instance, "Status"));
    const char *status = is_gone ? "removed" : text_at(instance, "Status");
    bool is_well = text_equal(status, "passing");
    AUTO(free_text) char *summary = is_gone || is_well ? NULL : check_summary(check);
    say_in(is_well   ? GREEN
           : is_gone ? PLAIN
                     : RED,
           "%s  %-8s  %s  %s%s%s\n", time_text_local(clock_wall()).text, status, address, tags,
           text_is_empty(summary) ? "" : "  ", text_or_empty(summary));
}

static const struct value *find_instance(const struct value *instances, const struct value *like)
{
    vec_each (instance, items_at(instances, ""))
        if (text_equal(text_at(instance, "ID"), text_at(like, "ID")) &&
            text_equal(text_at(instance, "NodeID"), text_at(like, "NodeID")))
            return instance;
    return NULL;
}

static void print_changes(const struct value *before, const struct value *after)
{
    vec_each (instance, items_at(before, ""))
        if (!find_instance(after, instance))
            print_change(instance, true);
    vec_each (instance, items_at(after, "")) {
        const struct value *old = find_instance(before, instance);
        if (!old || int_at(old, "ModifyIndex") != int_at(instance, "ModifyIndex") ||
            !text_equal(text_at(old, "Status"), text_at(instance, "Status")))
            print_change(instance, false);
    }
}

static int watch(struct client *client)
{
    AUTO(value_clear) struct value shown = {0};
    for (uint64_t index = 0;;) {
        AUTO(value_clear) struct value instances = {0};
        if (client_watch(client, &index, &instances, "/v1/service/%s?all=true&checks=true",
                         operand(client->invocation, 0)) < 0)
            return -1;
        if (value_equal(&shown, &instances))
            continue;
        if (wants_format(client->invocation)) {
            if (print_formatted(client->invocation, &instances, &client->err) < 0)
                return -1;
        } else if (shown.kind == VALUE_NULL && items_at(&instances, "")->len == 0) {
            say_none();
        } else {
            print_changes(&shown, &instances);
        }
        if (fflush(stdout) != 0)
            return 0;
        value_clear(&shown);
        shown = value_copy(&instances);
    }
}

#define WHICH_SERVICES                                                                                     \
    "These are the services in the built-in catalog. Where the cluster uses a real Consul, that has only " \
    "those with provider = \"nomad\"."

const struct command service_commands[] = {
    {
        .name = "service list",
        .summary = "List services, and how many of their instances are healthy",
        .details = WHICH_SERVICES,
        .example = "muster service list",
        .flags = {format_flags, page_flags, client_flags},
        .ask = list,
    },
    {
        .name = "service info",
        ONE_OPERAND("SERVICE"),
        .summary = "Show a service's instances and their health",
        .details = WHICH_SERVICES,
        .example = "muster service info web\nmuster service info -filter='Status == critical' -verbose web",
        .flags = {verbose_flags, format_flags, page_flags, client_flags},
        .ask = info,
    },
    {
        .name = "service watch",
        ONE_OPERAND("SERVICE"),
        .summary = "Print a line whenever an instance comes, goes or changes",
        .details = "With -json or -t, it prints all instances at each change.",
        .example = "muster service watch web",
        .flags = {format_flags, client_flags},
        .ask = watch,
    },
    {0},
};
