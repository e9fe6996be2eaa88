/* The commands about node pools. */
#include "model/node_pool.h"
#include "cli/input.h"
#include "cli/lookup.h"
#include "cli/node.h"
#include "cli/output.h"

struct pool_file {
    VEC(struct node_pool) pools;
};

static const struct field file_fields[] = {
    {"NodePool", "node_pool", LIST_OF(&type_node_pool), offsetof(struct pool_file, pools),
     .flags = FIELD_BLOCK},
    {0},
};
static const struct type type_pool_file = STRUCT_TYPE(struct pool_file, file_fields);
DEFINE_CLEAR(pool_file_clear, struct pool_file, type_pool_file)

static int apply(struct client *client)
{
    const char *path = operand(client->invocation, 0);
    AUTO(pool_file_clear) struct pool_file file = {0};
    if ((flag_is_on(client->invocation, "json")
             ? read_specification(path, &type_node_pool, vec_add(&file.pools))
             : read_specification(path, &type_pool_file, &file)) < 0)
        return 1;
    if (file.pools.len == 0)
        return error_set(&client->err, "\"%s\" has no node_pool block; for JSON, give -json", path);
    vec_each (pool, &file.pools) {
        if (client_put(client, &type_node_pool, pool, NULL, "/v1/node/pools") < 0)
            return -1;
        say("Successfully applied node pool \"%s\"!\n", pool->name);
    }
    return 0;
}

static int print_pools(UNUSED struct client *client, const struct value *pools)
{
    struct grid grid = {0};
    grid_row(&grid, "Name", "Description");
    vec_each (pool, items_at(pools, ""))
        grid_row(&grid, text_at(pool, "Name"), text_at(pool, "Description"));
    grid_print(&grid);
    return 0;
}

static int print_pool_jobs(UNUSED struct client *client, const struct value *jobs)
{
    struct grid grid = {0};
    grid_row(&grid, "ID", "Namespace", "Type", "Priority", "Status", "Submit Date");
    vec_each (job, items_at(jobs, ""))
        grid_row(&grid, text_at(job, "ID"), text_at(job, "Namespace"), text_at(job, "Type"),
                 int_cell(job, "Priority"), text_at(job, "Status"), when_cell(job, "SubmitTime"));
    grid_print(&grid);
    return 0;
}

/* Takes `path`. */
static int show_list(struct client *client, char *path, int (*print)(struct client *, const struct value *))
{
    AUTO(free_text) char *target = path;
    AUTO(value_clear) struct value items = {0};
    if (get_list(client, target, &items) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &items, &client->err);
    if (print(client, &items) < 0)
        return -1;
    mention_next_page(client);
    return 0;
}

static int list(struct client *client)
{
    return show_list(client, text_dup("/v1/node/pools"), print_pools);
}

static int list_nodes(struct client *client)
{
    return show_list(client, client_path("/v1/node/pool/%s/nodes", operand(client->invocation, 0)),
                     print_nodes);
}

static int list_jobs(struct client *client)
{
    return show_list(client, client_path("/v1/node/pool/%s/jobs", operand(client->invocation, 0)),
                     print_pool_jobs);
}

static int info(struct client *client)
{
    AUTO(value_clear) struct value pool = {0};
    if (client_get(client, &pool, "/v1/node/pool/%s", operand(client->invocation, 0)) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &pool, &client->err);
    struct grid grid = {0};
    grid_row(&grid, "Name", text_at(&pool, "Name"));
    grid_row(&grid, "Description", text_at(&pool, "Description"));
    grid_print_pairs(&grid);
    if (members_at(&pool, "Meta")->len > 0)
        print_map("Metadata", value_at(&pool, "Meta"));
    return 0;
}

static int delete_pool(struct client *client)
{
    const char *name = operand(client->invocation, 0);
    if (client_delete(client, NULL, "/v1/node/pool/%s", name) < 0)
        return -1;
    say("Successfully deleted node pool \"%s\"!\n", name);
    return 0;
}

static const struct flag apply_flags[] = {
    {"json", NULL, "The file is one pool in the API's JSON."},
    {0},
};

const struct command node_pool_commands[] = {
    {
        .name = "node pool apply",
        ONE_OPERAND("FILE"),
        .summary = "Make a node pool, or change one",
        .example = "echo 'node_pool \"gpu\" {}' | muster node pool apply -",
        .flags = {apply_flags, client_flags},
        .ask = apply,
    },
    {
        .name = "node pool list",
        .summary = "List node pools",
        .example = "muster node pool list",
        .flags = {format_flags, page_flags, client_flags},
        .ask = list,
    },
    {
        .name = "node pool info",
        ONE_OPERAND("POOL"),
        .summary = "Show a node pool",
        .example = "muster node pool info gpu",
        .flags = {format_flags, client_flags},
        .ask = info,
    },
    {
        .name = "node pool nodes",
        ONE_OPERAND("POOL"),
        .summary = "List a pool's nodes",
        .example = "muster node pool nodes gpu",
        .flags = {verbose_flags, format_flags, page_flags, client_flags},
        .ask = list_nodes,
    },
    {
        .name = "node pool jobs",
        ONE_OPERAND("POOL"),
        .summary = "List a pool's jobs",
        .example = "muster node pool jobs gpu",
        .flags = {format_flags, page_flags, client_flags},
        .ask = list_jobs,
    },
    {
        .name = "node pool delete",
        ONE_OPERAND("POOL"),
        .summary = "Remove a node pool that has no node and no live job",
        .example = "muster node pool delete gpu",
        .flags = {client_flags},
        .ask = delete_pool,
    },
    {0},
};
