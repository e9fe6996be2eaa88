/* Maps: building, merging and grouping them, and the scratch pad. */
#include "lang/template/library.h"
#include "lang/template/print.h"

#include <string.h>

/* Every map is in the rendering's arena, and Go lets templates change them. */
static struct datum *editable(const struct datum *map)
{
    return (struct datum *)map;
}

static struct datum *new_map(struct render *r)
{
    return datum_new(r->arena, DATUM_MAP, NULL);
}

/* The collection under the key, made if there is none. NULL if something else is there. */
static struct datum *inner(struct render *r, struct datum *map, const char *key, enum datum_kind kind)
{
    const struct datum *found = datum_get(map, key);
    if (!found) {
        found = datum_new(r->arena, kind, NULL);
        render_put(r, map, key, found);
    }
    if (found->kind != kind)
        return render_fail(r, "\"%.100s\" is both a value and a map", key);
    return render_spend(r, 4 + strlen(key) / BYTES_PER_STEP) ? editable(found) : NULL;
}

static const struct datum *run_dict(struct render *r, struct args args)
{
    struct datum *map = new_map(r);
    for (size_t i = 0; i < args.count; i += 2) {
        const struct datum *key = print_to_string(r, args.at[i]);
        if (!key || !render_put(r, map, key->text, i + 1 < args.count ? args.at[i + 1] : &datum_empty_text))
            return NULL;
    }
    return map;
}

static const struct datum *look_up(struct render *r, const struct datum *map, const struct datum *key)
{
    return render_spend(r, key->len / BYTES_PER_STEP) ? datum_get(map, key->text) : NULL;
}

static const struct datum *run_get(struct render *r, struct args args)
{
    const struct datum *value = look_up(r, args.at[0], args.at[1]);
    return value ? value : &datum_empty_text;
}

static const struct datum *run_has_key(struct render *r, struct args args)
{
    return datum_bool(look_up(r, args.at[0], args.at[1]));
}

static const struct datum *run_set(struct render *r, struct args args)
{
    return render_put(r, editable(args.at[0]), args.at[1]->text, args.at[2]) ? args.at[0] : NULL;
}

static const struct datum *run_unset(UNUSED struct render *r, struct args args)
{
    datum_remove(editable(args.at[0]), args.at[1]->text);
    return args.at[0];
}

static const struct datum *run_keys(struct render *r, struct args args)
{
    struct datum *keys = datum_new(r->arena, DATUM_LIST, &datum_strings);
    for (size_t i = 0; i < args.count; i++)
        for (size_t k = 0; k < args.at[i]->len && render_spend(r, 2); k++)
            datum_append(r->arena, keys, datum_text(r->arena, args.at[i]->members[k].key));
    return keys;
}

static const struct datum *values_of(struct render *r, const struct datum *map)
{
    struct datum *values = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; map && i < map->len && render_spend(r, 1); i++)
        datum_append(r->arena, values, map->members[i].value);
    return values;
}

static const struct datum *run_values(struct render *r, struct args args)
{
    return values_of(r, args.at[0]);
}

static const struct datum *run_pluck(struct render *r, struct args args)
{
    struct datum *values = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 1; i < args.count; i++) {
        const struct datum *value = look_up(r, args.at[i], args.at[0]);
        if (value)
            datum_append(r->arena, values, value);
    }
    return values;
}

static const struct datum *run_pick(struct render *r, struct args args)
{
    struct datum *map = new_map(r);
    for (size_t i = 1; i < args.count; i++) {
        const struct datum *value = look_up(r, args.at[0], args.at[i]);
        if (value)
            render_put(r, map, args.at[i]->text, value);
    }
    return map;
}

static const struct datum *run_omit(struct render *r, struct args args)
{
    struct datum *map = datum_copy(r->arena, args.at[0]);
    for (size_t i = 1; i < args.count && render_spend(r, map->len / BYTES_PER_STEP); i++)
        datum_remove(map, args.at[i]->text);
    return map;
}

/* Keys, then what to give if one is missing, then the map. */
static const struct datum *run_dig(struct render *r, struct args args)
{
    const struct datum *value = args.at[args.count - 1];
    for (size_t i = 0; value && i + 2 < args.count; i++) {
        if (args.at[i]->kind != DATUM_STRING)
            return render_fail(r, "a key must be a string, not %s", datum_kind_name(args.at[i]));
        value = look_up(r, value, args.at[i]);
    }
    return value ? value : args.at[args.count - 2];
}

static const struct datum *copy_deeply(struct render *r, const struct datum *datum, unsigned depth)
{
    if (!render_visits(r, depth) || datum->kind < DATUM_LIST)
        return datum;
    struct datum *copy = datum_copy(r->arena, datum);
    for (size_t i = 0; i < copy->len && !r->failed; i++)
        *(copy->kind == DATUM_LIST ? &copy->items[i] : &copy->members[i].value) =
            copy_deeply(r, datum_at(datum, i), depth + 1);
    return copy;
}

static const struct datum *run_deep_copy(struct render *r, struct args args)
{
    return copy_deeply(r, args.at[0], 0);
}

static void merge(struct render *r, struct datum *into, const struct datum *from, bool overrides,
                  unsigned depth)
{
    for (size_t i = 0; i < from->len && render_visits(r, depth); i++) {
        struct datum_member member = from->members[i];
        const struct datum *present = datum_get(into, member.key);
        render_spend(r, strlen(member.key) / BYTES_PER_STEP);
        if (present && present->kind == DATUM_MAP && member.value->kind == DATUM_MAP)
            merge(r, editable(present), member.value, overrides, depth + 1);
        else if (!present || overrides || !datum_is_true(present))
            render_put(r, into, member.key, member.value);
    }
}

/* Into the first. The variant says whether later maps override. */
static const struct datum *run_merge(struct render *r, struct args args)
{
    for (size_t i = 1; i < args.count; i++)
        merge(r, editable(args.at[0]), args.at[i], args.variant, 0);
    return args.at[0];
}

/* ---- Nesting and grouping what Consul gives ---- */

static bool put_by_path(struct render *r, struct datum *map, const char *path, const struct datum *value)
{
    for (const char *slash; map && (slash = strchr(path, '/')); path = slash + 1)
        map = inner(r, map, arena_text(r->arena, path, (size_t)(slash - path)), DATUM_MAP);
    return map && (!*path || render_put(r, map, path, value));
}

static const struct datum *run_explode(struct render *r, struct args args)
{
    struct datum *tree = new_map(r);
    for (size_t i = 0; i < args.at[0]->len; i++) {
        const struct datum *pair = args.at[0]->items[i];
        const struct datum *value = datum_get(pair, "Value");
        if (!value)
            return render_fail(r, "takes what ls or tree gives");
        if (!put_by_path(r, tree, datum_get_text(pair, "Key"), value))
            return NULL;
    }
    return tree;
}

static const struct datum *run_explode_map(struct render *r, struct args args)
{
    struct datum *tree = new_map(r);
    for (size_t i = 0; i < args.at[0]->len; i++)
        if (!put_by_path(r, tree, args.at[0]->members[i].key, args.at[0]->members[i].value))
            return NULL;
    return tree;
}

static const struct datum *run_by_key(struct render *r, struct args args)
{
    struct datum_type *type = ARENA_NEW(r->arena, struct datum_type);
    *type = (struct datum_type){.zero = new_map(r)};
    struct datum *groups = datum_new(r->arena, DATUM_MAP, type);
    for (size_t i = 0; i < args.at[0]->len && !r->failed; i++) {
        const char *key = datum_get_text(args.at[0]->items[i], "Key");
        const char *slash = strchr(key, '/');
        if (!render_spend(r, strlen(key) / BYTES_PER_STEP) || !slash || !slash[1])
            continue;
        struct datum *pair = datum_copy(r->arena, args.at[0]->items[i]);
        for (size_t k = 0; k < pair->len; k++)
            if (text_equal(pair->members[k].key, "Key"))
                pair->members[k].value = datum_text(r->arena, slash + 1);
        struct datum *group = inner(r, groups, arena_text(r->arena, key, (size_t)(slash - key)), DATUM_MAP);
        if (group)
            render_put(r, group, slash + 1, pair);
    }
    return groups;
}

static const struct datum no_services = {DATUM_LIST, .type = &(const struct datum_type){.is_absent = true}};
static const struct datum_type service_groups = {.zero = &no_services};

static void add_to_group(struct render *r, struct datum *groups, const char *name, const struct datum *item)
{
    struct datum *group = inner(r, groups, name, DATUM_LIST);
    if (group)
        datum_append(r->arena, group, item);
}

static const struct datum *run_by_tag(struct render *r, struct args args)
{
    struct datum *groups = datum_new(r->arena, DATUM_MAP, &service_groups);
    for (size_t i = 0; i < args.at[0]->len; i++) {
        const struct datum *service = args.at[0]->items[i];
        const struct datum *tags = service->kind == DATUM_RECORD ? datum_get(service, "Tags") : NULL;
        if (!tags)
            return render_fail(r, "takes a list of services");
        for (size_t k = 0; k < tags->len && !r->failed; k++)
            add_to_group(r, groups, tags->items[k]->text, service);
    }
    return groups;
}

/* `key` may end with "|int", which pads the value so that it sorts as a number. */
static void add_meta_value(struct render *r, const struct datum *meta, const char *key, struct buf *out)
{
    bool is_number = text_ends_with(key, "|int");
    AUTO(free_text) char *name = mem_dup(key, strlen(key) - (is_number ? strlen("|int") : 0));
    const char *value = datum_get_text(meta, name);
    int64_t number = 0;
    if (is_number && *value && !text_to_int(value, &number))
        render_fail(r, "the meta value of \"%.100s\" is not an integer", name);
    else if (is_number)
        buf_printf(out, "%05jd", (intmax_t)number);
    else
        buf_printf(out, *value ? "%s" : "_no_%s_", *value ? value : name);
    render_spend(r, 10 + strlen(key) + strlen(value));
}

static const struct datum *run_by_meta(struct render *r, struct args args)
{
    const struct datum *keys = library_split(r, args.at[0], datum_text(r->arena, ","), -1);
    struct datum *groups = datum_new(r->arena, DATUM_MAP, &service_groups);
    for (size_t i = 0; i < args.at[1]->len && !r->failed; i++) {
        const struct datum *meta = datum_get(args.at[1]->items[i], "ServiceMeta");
        if (!meta)
            return render_fail(r, "takes what service gives");
        AUTO(buf_clear) struct buf name = {0};
        for (size_t k = 0; k < keys->len && !r->failed; k++) {
            buf_add_text(&name, k > 0 ? "_" : "");
            add_meta_value(r, meta, keys->items[k]->text, &name);
        }
        add_to_group(r, groups, arena_text(r->arena, buf_text(&name), name.len), args.at[1]->items[i]);
    }
    return groups;
}

/* ---- The scratch pad. Its methods' first argument is the pad itself. ---- */

static const struct datum *run_scratch_has(struct render *r, struct args args)
{
    return datum_bool(look_up(r, r->scratch, args.at[1]));
}

static const struct datum *run_scratch_get(struct render *r, struct args args)
{
    const struct datum *value = look_up(r, r->scratch, args.at[1]);
    return value ? value : &datum_nil;
}

/* With three arguments, in a map of the pad. The variant says whether it overrides. */
static const struct datum *run_scratch_set(struct render *r, struct args args)
{
    struct datum *map = args.count == 4 ? inner(r, r->scratch, args.at[1]->text, DATUM_MAP) : r->scratch;
    const struct datum *key = args.at[args.count - 2];
    if (map && (args.variant || !look_up(r, map, key)))
        render_put(r, map, key->text, args.at[args.count - 1]);
    return &datum_empty_text;
}

static const struct datum *run_scratch_values(struct render *r, struct args args)
{
    const struct datum *map = look_up(r, r->scratch, args.at[1]);
    return !map || map->kind == DATUM_MAP ? values_of(r, map) : render_fail(r, "that is not a map");
}

static const struct datum *run_scratch(struct render *r, UNUSED struct args args)
{
    static const struct template_function methods[] = {
        {"Key", "as", run_scratch_has},
        {"Get", "as", run_scratch_get},
        {"Set", "asa", run_scratch_set, true, FUNCTION_IS_QUICK},
        {"SetX", "asa", run_scratch_set, false, FUNCTION_IS_QUICK},
        {"MapSet", "assa", run_scratch_set, true, FUNCTION_IS_QUICK},
        {"MapSetX", "assa", run_scratch_set, false, FUNCTION_IS_QUICK},
        {"MapValues", "as", run_scratch_values},
        {0},
    };
    static const struct datum_type type = {"scratch", methods};
    static const struct datum pad = {DATUM_RECORD, .type = &type};
    r->scratch = r->scratch ? r->scratch : new_map(r);
    return &pad;
}

const struct template_function template_map_functions[] = {
    {"scratch", "", run_scratch},
    {"explode", "l", run_explode},
    {"explodeMap", "m", run_explode_map},
    {"byKey", "l", run_by_key},
    {"byTag", "l", run_by_tag},
    {"byMeta", "sl", run_by_meta},
    {"mergeMap", "mm", run_merge, false},
    {"mergeMapWithOverride", "mm", run_merge, true},
    {"sprig_dict", "a*", run_dict, .flags = FUNCTION_IS_QUICK},
    {"sprig_get", "ms", run_get, .flags = FUNCTION_IS_QUICK},
    {"sprig_hasKey", "ms", run_has_key, .flags = FUNCTION_IS_QUICK},
    {"sprig_set", "msa", run_set, .flags = FUNCTION_IS_QUICK},
    {"sprig_unset", "ms", run_unset},
    {"sprig_keys", "m*", run_keys},
    {"sprig_values", "m", run_values},
    {"sprig_pluck", "sm*", run_pluck},
    {"sprig_pick", "ms*", run_pick},
    {"sprig_omit", "ms*", run_omit},
    {"sprig_dig", "saaa*", run_dig},
    {"sprig_deepCopy", "a", run_deep_copy},
    {"sprig_merge", "mm*", run_merge, false},
    {"sprig_mergeOverwrite", "mm*", run_merge, true},
    {0},
};
