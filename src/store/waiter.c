#include "store/waiter.h"

#include "base/text.h"

struct topic {
    struct topics *home;
    char *name;
    struct list subscriptions; /* Never empty. */
};

struct subscription {
    struct link link;
    struct topic *topic;
    struct waiter *waiter;
    struct subscription *next_of_waiter;
};

void waiter_watch(struct waiter *waiter, struct topics *topics, const char *name)
{
    struct topic *topic = dict_get(&topics->by_name, name);
    if (!topic) {
        topic = NEW(struct topic);
        *topic = (struct topic){.home = topics, .name = text_dup(name)};
        dict_put(&topics->by_name, name, topic);
    }
    struct subscription *subscription = NEW(struct subscription);
    *subscription =
        (struct subscription){.topic = topic, .waiter = waiter, .next_of_waiter = waiter->subscriptions};
    list_append(&topic->subscriptions, &subscription->link);
    waiter->subscriptions = subscription;
}

static void drop_if_unwatched(struct topic *topic)
{
    if (list_first(&topic->subscriptions))
        return;
    dict_remove(&topic->home->by_name, topic->name);
    if (!topics_are_watched(topic->home))
        dict_clear(&topic->home->by_name);
    free(topic->name);
    free(topic);
}

void waiter_cancel(struct waiter *waiter)
{
    while (waiter->subscriptions) {
        struct subscription *subscription = waiter->subscriptions;
        waiter->subscriptions = subscription->next_of_waiter;
        link_remove(&subscription->link);
        drop_if_unwatched(subscription->topic);
        free(subscription);
    }
    timer_stop(&waiter->timer);
    defer_cancel(&waiter->soon);
}

static void on_deadline(struct timer *timer)
{
    struct waiter *waiter = CONTAINER_OF(timer, struct waiter, timer);
    waiter_cancel(waiter);
    waiter->wake(waiter, true);
}

static void on_change(struct deferred *soon)
{
    struct waiter *waiter = CONTAINER_OF(soon, struct waiter, soon);
    waiter->wake(waiter, false);
}

void waiter_park(struct waiter *waiter, nanos deadline, void (*wake)(struct waiter *waiter, bool timed_out))
{
    waiter->wake = wake;
    timer_set(&waiter->timer, deadline, on_deadline);
}

void topics_wake(struct topics *topics, const char *name)
{
    /* The topic goes with its last waiter, so it is looked up each time. */
    for (struct topic *topic; (topic = dict_get(&topics->by_name, name));) {
        struct waiter *waiter = list_head(&topic->subscriptions, struct subscription, link)->waiter;
        waiter_cancel(waiter);
        defer(&waiter->soon, on_change);
    }
}

void topics_wake_all(struct topics *topics)
{
    AUTO(strlist_clear) struct strlist names = {0};
    dict_each (topic, &topics->by_name, struct topic)
        strlist_add(&names, topic->name);
    vec_each (name, &names)
        topics_wake(topics, *name);
}
