/* The commands about ACL policies and roles. */
#include "cli/acl.h"

#include "base/json.h"
#include "base/utf8.h"
#include "cli/input.h"
#include "cli/views.h"
#include "model/acl.h"

static char *operand_path(const struct client *client, const char *folder)
{
    AUTO(free_text) char *name = client_path("%s", text_or_empty(operand(client->invocation, 0)));
    return text_format("/v1/acl/%s%s%s", folder, *name ? "/" : "", name);
}

int acl_get_and_show(struct client *client, const char *folder, void (*print)(const struct value *answer))
{
    AUTO(free_text) char *path = operand_path(client, folder);
    AUTO(value_clear) struct value answer = {0};
    return client_call_json(client, "GET", path, NULL, &answer) < 0 ? -1
                                                                    : show_answer(client, &answer, print);
}

int acl_delete(struct client *client, const char *folder)
{
    AUTO(free_text) char *path = operand_path(client, folder);
    if (client_call(client, "DELETE", path, NULL, NULL) < 0)
        return -1;
    say("Successfully deleted %s %s!\n", operand(client->invocation, 0), folder);
    return 0;
}

int acl_fetch(struct client *client, const char *folder, const struct type *type, void *object)
{
    AUTO(free_text) char *path = operand_path(client, folder);
    AUTO(buf_clear) struct buf text = {0};
    if (client_call(client, "GET", path, NULL, &text) < 0)
        return -1;
    return json_decode(type, buf_text(&text), text.len, 0, object, &client->err);
}

/* ---- Policies ---- */

static int apply_policy(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(buf_clear) struct buf rules = {0};
    if (read_input(operand(invocation, 1), ACL_RULES_MAX_BYTES, &rules, &client->err) < 0)
        return -1;
    utf8_normalize_file(&rules);
    struct acl_workload bound = {(char *)text_or(client->namespace, "default"),
                                 (char *)flag_text(invocation, "job"), (char *)flag_text(invocation, "group"),
                                 (char *)flag_text(invocation, "task")};
    struct acl_policy policy = {
        .name = (char *)operand(invocation, 0),
        .description = (char *)flag_text(invocation, "description"),
        .rules = rules.data,
        .workload = bound.job_id || bound.group || bound.task ? &bound : NULL,
    };
    if (client_put(client, &type_acl_policy, &policy, NULL, "/v1/acl/policy/%s", policy.name) < 0)
        return -1;
    say("Successfully wrote \"%s\" ACL policy!\n", policy.name);
    return 0;
}

static void print_policies(const struct value *policies)
{
    struct grid grid = {0};
    grid_row(&grid, "Name", "Description");
    vec_each (policy, items_at(policies, ""))
        grid_row(&grid, text_at(policy, "Name"), text_at(policy, "Description"));
    grid_print(&grid);
}

static void print_binding(const struct value *policy)
{
    if (text_is_empty(text_at(policy, "JobACL.JobID")))
        return;
    say_heading("Associated Workload");
    struct grid grid = {0};
    grid_row(&grid, "Namespace", text_at(policy, "JobACL.Namespace"));
    grid_row(&grid, "JobID", text_at(policy, "JobACL.JobID"));
    grid_row(&grid, "Group", text_at(policy, "JobACL.Group"));
    grid_row(&grid, "Task", text_at(policy, "JobACL.Task"));
    grid_print_pairs(&grid);
}

static void print_policy(const struct value *policy)
{
    struct grid grid = {0};
    grid_row(&grid, "Name", text_at(policy, "Name"));
    grid_row(&grid, "Description", text_at(policy, "Description"));
    grid_row(&grid, "CreateIndex", int_cell(policy, "CreateIndex"));
    grid_row(&grid, "ModifyIndex", int_cell(policy, "ModifyIndex"));
    grid_print_pairs(&grid);
    print_binding(policy);
    say_heading("Rules");
    say("\n");
    say_lines(text_at(policy, "Rules"));
}

static int list_policies(struct client *client)
{
    return acl_get_and_show(client, "policies", print_policies);
}

static int show_policy(struct client *client)
{
    return acl_get_and_show(client, "policy", print_policy);
}

static int delete_policy(struct client *client)
{
    return acl_delete(client, "policy");
}

/* ---- Roles ---- */

static char *policies_of(const struct value *role)
{
    AUTO(strlist_clear) struct strlist names = {0};
    vec_each (link, items_at(role, "Policies"))
        strlist_add(&names, text_at(link, "Name"));
    return strlist_join(&names, ",");
}

static void print_roles(const struct value *roles)
{
    struct grid grid = {0};
    grid_row(&grid, "ID", "Name", "Description", "Policies");
    vec_each (role, items_at(roles, "")) {
        AUTO(free_text) char *policies = policies_of(role);
        grid_row(&grid, text_at(role, "ID"), text_at(role, "Name"), text_at(role, "Description"), policies);
    }
    grid_print(&grid);
}

static void print_role(const struct value *role)
{
    AUTO(free_text) char *policies = policies_of(role);
    struct grid grid = {0};
    grid_row(&grid, "ID", text_at(role, "ID"));
    grid_row(&grid, "Name", text_at(role, "Name"));
    grid_row(&grid, "Description", text_at(role, "Description"));
    grid_row(&grid, "Policies", policies);
    grid_row(&grid, "Create Index", int_cell(role, "CreateIndex"));
    grid_row(&grid, "Modify Index", int_cell(role, "ModifyIndex"));
    grid_print_pairs(&grid);
}

/* Makes a role; or with an operand, changes that one. */
static int put_role(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(unref_record) struct acl_role *role = record_new(&type_acl_role);
    if (operand(invocation, 0) && !flag_is_on(invocation, "no-merge") &&
        acl_fetch(client, "role", &type_acl_role, role) < 0)
        return -1;
    text_set(&role->id, operand(invocation, 0));
    flag_value(invocation, "name", &role->name);
    flag_value(invocation, "description", &role->description);

    AUTO(strlist_clear) struct strlist policies = {0};
    flag_all(invocation, "policy", &policies);
    vec_each (link, &role->policies)
        strlist_add(&policies, text_or_empty(link->name));
    type_clear(&type_acl_links, &role->policies);
    strlist_sort_unique(&policies);
    vec_each (name, &policies)
        vec_push(&role->policies, (struct acl_link){.name = text_dup(*name)});

    AUTO(value_clear) struct value answer = {0};
    if (client_put(client, &type_acl_role, role, &answer, "/v1/acl/role") < 0)
        return -1;
    return show_answer(client, &answer, print_role);
}

static int list_roles(struct client *client)
{
    return acl_get_and_show(client, "roles", print_roles);
}

static int show_role(struct client *client)
{
    return acl_get_and_show(client, flag_is_on(client->invocation, "by-name") ? "role/name" : "role",
                            print_role);
}

static int delete_role(struct client *client)
{
    return acl_delete(client, "role");
}

static const struct flag description_flags[] = {{"description", "TEXT", "What it is for."}, {0}};
static const struct flag binding_flags[] = {
    {"job", "ID", "Give it to the tasks of this job, in -namespace."},
    {"group", "NAME", "Only to those of this group. Needs -job."},
    {"task", "NAME", "Only to this task. Needs -group."},
    {0},
};
static const struct flag role_flags[] = {
    {"name", "NAME", "The role's name."},
    {"policy", "NAME", "A policy that it gives. May be repeated."},
    {0},
};
static const struct flag merge_flags[] = {{"no-merge", NULL, "Keep nothing that these flags do not say."},
                                          {0}};
static const struct flag by_name_flags[] = {{"by-name", NULL, "ROLE is a name, not an ID."}, {0}};

const struct command acl_commands[] = {
    {
        .name = "acl policy apply",
        .operands = "NAME FILE",
        .least = 2,
        .most = 2,
        .summary = "Make an ACL policy, or replace one",
        .details = "FILE is HCL or JSON, or - for standard input. The policy \"anonymous\" applies to "
                   "callers without a token.",
        .example = "muster acl policy apply -description=\"Reads jobs\" reader reader.hcl",
        .flags = {description_flags, binding_flags, client_flags},
        .ask = apply_policy,
    },
    {
        .name = "acl policy list",
        .summary = "List ACL policies",
        .example = "muster acl policy list",
        .flags = {format_flags, client_flags},
        .ask = list_policies,
    },
    {
        .name = "acl policy info",
        ONE_OPERAND("NAME"),
        .summary = "Show an ACL policy with its rules",
        .example = "muster acl policy info reader",
        .flags = {format_flags, client_flags},
        .ask = show_policy,
    },
    {
        .name = "acl policy delete",
        ONE_OPERAND("NAME"),
        .summary = "Remove an ACL policy",
        .example = "muster acl policy delete reader",
        .flags = {client_flags},
        .ask = delete_policy,
    },
    {
        .name = "acl role create",
        .summary = "Make a role: a set of policies that tokens can share",
        .example = "muster acl role create -name=developers -policy=reader -policy=staging",
        .flags = {role_flags, description_flags, format_flags, client_flags},
        .ask = put_role,
    },
    {
        .name = "acl role update",
        ONE_OPERAND("ID"),
        .summary = "Rename a role, or add policies to it",
        .example = "muster acl role update -policy=logs a53b0095-c28a-6181-0586-807b82e665e4",
        .flags = {role_flags, description_flags, merge_flags, format_flags, client_flags},
        .ask = put_role,
    },
    {
        .name = "acl role list",
        .summary = "List roles",
        .example = "muster acl role list",
        .flags = {format_flags, client_flags},
        .ask = list_roles,
    },
    {
        .name = "acl role info",
        ONE_OPERAND("ROLE"),
        .summary = "Show a role",
        .example = "muster acl role info -by-name developers",
        .flags = {by_name_flags, format_flags, client_flags},
        .ask = show_role,
    },
    {
        .name = "acl role delete",
        ONE_OPERAND("ID"),
        .summary = "Remove a role, from its tokens too",
        .example = "muster acl role delete a53b0095-c28a-6181-0586-807b82e665e4",
        .flags = {client_flags},
        .ask = delete_role,
    },
    {0},
};
