#include "net/lookup.h"

#include "base/dict.h"
#include "base/text.h"
#include "net/workers.h"

#include <netdb.h>

struct name_query {
    struct work work;
    char *name;
    struct list waiting;
    int code;
    struct ip_list addresses;
};

static struct dict queries;

static void resolve(struct work *work)
{
    struct name_query *query = CONTAINER_OF(work, struct name_query, work);
    struct addrinfo *found = NULL;
    query->code = getaddrinfo(query->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (query->code != 0)
        return;
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        struct ip ip;
        if (ip_from_sockaddr(each->ai_addr, &ip, NULL))
            vec_push(&query->addresses, ip);
    }
    freeaddrinfo(found);
    if (query->addresses.len == 0)
        query->code = EAI_NONAME;
}

static void end_query(struct work *work)
{
    struct name_query *query = CONTAINER_OF(work, struct name_query, work);
    dict_remove(&queries, query->name);
    if (queries.len == 0)
        dict_clear(&queries);

    const char *problem = query->code == EAI_NONAME ? "no such host"
                          : query->code             ? gai_strerror(query->code)
                                                    : NULL;
    for (struct lookup *lookup; (lookup = list_head(&query->waiting, struct lookup, link));) {
        link_remove(&lookup->link);
        lookup->query = NULL;
        lookup->done(lookup, &query->addresses, problem);
    }
    vec_clear(&query->addresses);
    free(query->name);
    free(query);
}

void lookup_start(struct lookup *lookup, const char *name,
                  void (*done)(struct lookup *, const struct ip_list *addresses, const char *problem))
{
    struct name_query *query = dict_get(&queries, name);
    if (!query) {
        query = NEW(struct name_query);
        query->name = text_dup(name);
        dict_put(&queries, name, query);
        work_submit(&query->work, WORK_LOOKUP, resolve, end_query);
    }
    *lookup = (struct lookup){.query = query, .done = done};
    list_append(&query->waiting, &lookup->link);
}

void lookup_cancel(struct lookup *lookup)
{
    struct name_query *query = TAKE(lookup->query);
    link_remove(&lookup->link);
    if (query && !list_first(&query->waiting) && work_cancel(&query->work))
        end_query(&query->work);
}
