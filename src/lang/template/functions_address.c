/* go-sockaddr's functions, which choose among the addresses of this machine. */
#include "lang/template/interface.h"
#include "lang/template/library.h"
#include "lang/template/pattern.h"

#include <string.h>

enum {
    STEPS_PER_LISTING = 20 * 1000,
    STEPS_PER_TEST = 300
};

/* A record whose fields templates can read, with what the functions need behind it. */
struct address_datum {
    struct datum datum;
    struct interface_address interface;
};

static const struct interface_address *interface_of(const struct datum *datum)
{
    return &((const struct address_datum *)datum)->interface;
}

static const struct datum_type address_type = {"sockaddr.IfAddr"};

static const struct datum *attribute(struct render *r, const struct interface_address *interface,
                                     const char *name)
{
    AUTO(buf_clear) struct buf text = {0};
    if (!interface_attribute(interface, name, &text))
        render_fail(r, "an address has no attribute \"%.40s\"", name);
    render_spend(r, 40);
    return datum_string(r->arena, text.data, text.len);
}

static void add_address(struct render *r, struct datum *list, const struct interface_address *interface)
{
    struct address_datum *address = ARENA_NEW(r->arena, struct address_datum);
    *address = (struct address_datum){{DATUM_RECORD, .type = &address_type}, *interface};
    datum_add(r->arena, &address->datum, "SockAddr", attribute(r, interface, "string"));
    datum_add(r->arena, &address->datum, "Name", attribute(r, interface, "name"));
    datum_add(r->arena, &address->datum, "Flags", attribute(r, interface, "flags"));
    datum_append(r->arena, list, &address->datum);
}

/* The last argument, as a list of the caller's own. It is empty once the rendering has failed. */
static struct datum *given_addresses(struct render *r, struct args args)
{
    const struct datum *given = args.at[args.count - 1];
    struct datum *list = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; i < (given->kind == DATUM_LIST ? given->len : 1); i++) {
        const struct datum *item = given->kind == DATUM_LIST ? given->items[i] : given;
        if (item->type == &address_type)
            datum_append(r->arena, list, item);
        else
            render_fail(r, "takes addresses, such as GetAllInterfaces gives, not %s", datum_kind_name(item));
    }
    list->len = r->failed ? 0 : list->len;
    return list;
}

/* 1, 0, or -1 for a word that means nothing to the selector. */
static int fits_word(const struct interface_address *interface, const char *selector, const char *word)
{
    struct cidr network;
    int64_t number;
    if (text_starts_with(selector, "flag"))
        return interface_has_flag(interface, word);
    if (text_equal(selector, "rfc"))
        return interface_is_in_rfc(interface, word);
    if (text_equal(selector, "network") && cidr_parse(word, &network))
        return cidr_contains(&network, &interface->address.ip) && interface->address.bits >= network.bits;
    if (text_equal(selector, "size") && text_to_int(word, &number))
        return interface->address.bits == number;
    if (text_equal(selector, "type") && (text_starts_with(word, "ip") || text_equal(word, "unix")))
        return text_equal(word, "ip") ||
               text_equal(word, interface->address.ip.family == AF_INET ? "ipv4" : "ipv6");
    return -1;
}

/* Words are joined by "|". An address must have all of the flags, and any one of other words. */
static bool fits(struct render *r, const struct interface_address *interface, const char *selector,
                 const char *parameter)
{
    if (text_equal(selector, "name") || text_equal(selector, "address") || text_equal(selector, "port")) {
        AUTO(free_regex) struct regex *regex = pattern_compile(r, datum_text(r->arena, parameter));
        const struct datum *text = attribute(r, interface, selector[0] == 'a' ? "string" : selector);
        return regex && pattern_matches(r, regex, text->text, text->len);
    }
    AUTO(strlist_clear) struct strlist words = {0};
    if (render_spend(r, strlen(parameter) * 10))
        strlist_split(&words, parameter, '|');
    size_t count = 0;
    for (size_t i = 0; i < words.len && render_spend(r, STEPS_PER_TEST); i++) {
        int outcome = fits_word(interface, selector, text_lower(text_trim(words.items[i])));
        if (outcome < 0)
            render_fail(r, "cannot select by \"%.40s\" \"%.40s\"", selector, words.items[i]);
        count += outcome > 0;
    }
    return text_starts_with(selector, "flag") ? count == words.len : count > 0;
}

static struct datum *keep(struct render *r, struct datum *list, const char *selector, const char *parameter,
                          bool if_it_fits)
{
    size_t count = 0;
    for (size_t i = 0; i < list->len; i++)
        if (fits(r, interface_of(list->items[i]), selector, parameter) == if_it_fits)
            list->items[count++] = list->items[i];
    list->len = (uint32_t)count;
    return list;
}

static const char *const orders[] = {"address", "default", "name", "port", "private", "size", "type"};

static int compare_by(const char *order, const struct interface_address *a, const struct interface_address *b)
{
    const struct ip *left = &a->address.ip;
    const struct ip *right = &b->address.ip;
    if (text_equal(order, "default"))
        return b->has_default_route - a->has_default_route;
    if (text_equal(order, "name"))
        return strcmp(a->name, b->name);
    if (text_equal(order, "private"))
        return interface_is_in_rfc(b, "6890") - interface_is_in_rfc(a, "6890");
    if (left->family != right->family)
        return text_equal(order, "type") ? COMPARE(left->family, right->family) : 0;
    if (text_equal(order, "size"))
        return COMPARE(a->address.bits, b->address.bits);
    return text_equal(order, "address") ? memcmp(left->bytes, right->bytes, sizeof left->bytes) : 0;
}

static const char *without_sign(const char *order)
{
    return order + (*order == '+' || *order == '-');
}

static int compare_by_all(const struct strlist *keys, const struct datum *a, const struct datum *b)
{
    vec_each (key, keys) {
        int order = compare_by(without_sign(*key), interface_of(a), interface_of(b));
        if (order != 0)
            return (order < 0) == (**key == '-') ? 1 : -1;
    }
    return 0;
}

/* By insertion, which keeps ties in their order. */
static struct datum *sort(struct render *r, struct datum *list, const char *by)
{
    AUTO(strlist_clear) struct strlist keys = {0};
    if (render_spend(r, strlen(by) * 10))
        strlist_split(&keys, by, ',');
    vec_each (key, &keys) {
        bool is_known = false;
        for (size_t i = 0; i < ARRAY_LEN(orders); i++)
            is_known |= text_equal(without_sign(text_lower(text_trim(*key))), orders[i]);
        if (!is_known)
            render_fail(r, "cannot sort by \"%.40s\"", *key);
    }
    for (size_t i = 1; i < list->len; i++) {
        const struct datum *item = list->items[i];
        size_t at = i;
        for (; at > 0 && render_spend(r, keys.len * 100) &&
               compare_by_all(&keys, list->items[at - 1], item) > 0;
             at--)
            list->items[at] = list->items[at - 1];
        list->items[at] = item;
    }
    return list;
}

static const struct datum *joined(struct render *r, const struct datum *list, size_t most, const char *name,
                                  const char *separator)
{
    AUTO(buf_clear) struct buf out = {0};
    for (size_t i = 0; i < MIN(list->len, most) && render_allows(r, out.len); i++)
        buf_printf(&out, "%s%s", i > 0 ? separator : "",
                   attribute(r, interface_of(list->items[i]), name)->text);
    return render_string(r, &out);
}

/* The low bits of a variant say which addresses, and the others in what form. */
enum choice {
    EVERY_ONE,
    DEFAULT_ROUTE,
    PRIVATE,
    PUBLIC,
    NAMED,
    WHICH = 7,
    FIRST_IP = 8,
    ALL_IPS = 16,
};

static const struct datum *run_choose(struct render *r, struct args args)
{
    if (!r->host->list_interfaces)
        return render_fail(r, "this machine's addresses are not available here");
    enum choice which = args.variant & WHICH;
    AUTO(free_vec) struct interface_addresses all = {0};
    if (render_spend(r, STEPS_PER_LISTING))
        r->host->list_interfaces(&all);
    struct datum *list = datum_new(r->arena, DATUM_LIST, NULL);
    vec_each (interface, &all)
        if (which != DEFAULT_ROUTE || interface->has_default_route)
            add_address(r, list, interface);
    if (which == NAMED) {
        keep(r, list, "name", args.at[0]->text, true);
        sort(r, args.variant & FIRST_IP ? keep(r, list, "flags", "forwardable", true) : list, "type,size");
    } else if (which >= PRIVATE) {
        keep(r, keep(r, list, "flags", "forwardable|up", true), "rfc", "6890", which == PRIVATE);
        sort(r, list, args.variant & ALL_IPS ? "type,size" : "default,type,size");
    }
    if (args.variant & (FIRST_IP | ALL_IPS))
        return joined(r, list, args.variant & FIRST_IP ? 1 : SIZE_MAX, "address", " ");
    return list;
}

static const char *lowered(struct render *r, const struct datum *word)
{
    return text_lower(arena_text(r->arena, word->text, word->len));
}

static const struct datum *run_filter(struct render *r, struct args args)
{
    return keep(r, given_addresses(r, args), lowered(r, args.at[0]), args.at[1]->text, args.variant);
}

static const struct datum *run_sort(struct render *r, struct args args)
{
    return sort(r, given_addresses(r, args), args.at[0]->text);
}

static const struct datum *run_attribute(struct render *r, struct args args)
{
    return joined(r, given_addresses(r, args), 1, lowered(r, args.at[0]), "");
}

static const struct datum *run_join(struct render *r, struct args args)
{
    return joined(r, given_addresses(r, args), SIZE_MAX, lowered(r, args.at[0]), args.at[1]->text);
}

static const struct datum *run_limit(struct render *r, struct args args)
{
    struct datum *list = given_addresses(r, args);
    list->len = (uint32_t)MIN(list->len, args.at[0]->natural);
    return list;
}

/* A negative one counts from the end. */
static const struct datum *run_offset(struct render *r, struct args args)
{
    const struct datum *list = given_addresses(r, args);
    int64_t offset = args.at[0]->integer;
    const struct datum *bounds[] = {list,
                                    datum_int(r->arena, offset < 0 ? list->len + offset : offset, NULL)};
    return library_slice(r, (struct args){bounds, 2});
}

/* Drops those that repeat the one before. */
static const struct datum *run_unique(struct render *r, struct args args)
{
    const struct datum *given = given_addresses(r, args);
    const char *name = lowered(r, args.at[0]);
    name = text_equal(name, "address") ? "string" : name;
    struct datum *list = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; i < given->len; i++)
        if (i == 0 || datum_compare(attribute(r, interface_of(given->items[i - 1]), name),
                                    attribute(r, interface_of(given->items[i]), name)) != 0)
            datum_append(r->arena, list, given->items[i]);
    return list;
}

static const struct datum *run_math(struct render *r, struct args args)
{
    const struct datum *given = given_addresses(r, args);
    struct datum *list = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; i < given->len; i++) {
        struct interface_address interface = *interface_of(given->items[i]);
        if (!interface_adjust(&interface, lowered(r, args.at[0]), args.at[1]->text))
            return render_fail(
                r, "takes \"address\" or \"network\" and a change such as \"+2\", or \"mask\" and bits");
        add_address(r, list, &interface);
    }
    return list;
}

const struct template_function template_address_functions[] = {
    {"GetAllInterfaces", "", run_choose, EVERY_ONE},
    {"GetDefaultInterfaces", "", run_choose, DEFAULT_ROUTE},
    {"GetPrivateInterfaces", "", run_choose, PRIVATE},
    {"GetPublicInterfaces", "", run_choose, PUBLIC},
    {"GetPrivateIP", "", run_choose, PRIVATE | FIRST_IP},
    {"GetPrivateIPs", "", run_choose, PRIVATE | ALL_IPS},
    {"GetPublicIP", "", run_choose, PUBLIC | FIRST_IP},
    {"GetPublicIPs", "", run_choose, PUBLIC | ALL_IPS},
    {"GetInterfaceIP", "s", run_choose, NAMED | FIRST_IP},
    {"GetInterfaceIPs", "s", run_choose, NAMED | ALL_IPS},
    {"include", "ssl", run_filter, true},
    {"exclude", "ssl", run_filter, false},
    {"sort", "sl", run_sort},
    {"attr", "sa", run_attribute},
    {"join", "ssl", run_join},
    {"limit", "il", run_limit},
    {"offset", "il", run_offset},
    {"unique", "sl", run_unique},
    {"math", "ssl", run_math},
    {0},
};
