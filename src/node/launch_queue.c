#include "node/launch_queue.h"

#define AT_ONCE 64
/* After this long with no answer at all, those that are launching no longer count: their driver may hang. */
#define PATIENCE SECOND

static void launch(struct launch_queue *queue, struct launch_ticket *ticket)
{
    link_remove(&ticket->link);
    list_append(&queue->launching, &ticket->link);
    ticket->is_launching = true;
    queue->launching_count++;
    ticket->go(ticket);
}

static void give_up_waiting(struct timer *timer);

static void admit(struct timer *timer)
{
    struct launch_queue *queue = CONTAINER_OF(timer, struct launch_queue, timer);
    for (size_t room = AT_ONCE - queue->launching_count; room > 0 && list_first(&queue->waiting); room--)
        launch(queue, list_head(&queue->waiting, struct launch_ticket, link));
    if (list_first(&queue->waiting) && !timer_is_set(timer))
        timer_set_after(timer, PATIENCE, give_up_waiting);
}

static void give_up_waiting(struct timer *timer)
{
    struct launch_queue *queue = CONTAINER_OF(timer, struct launch_queue, timer);
    list_each (ticket, &queue->launching, struct launch_ticket, link)
        launch_queue_leave(queue, ticket);
}

void launch_queue_enter(struct launch_queue *queue, struct launch_ticket *ticket,
                        void (*go)(struct launch_ticket *ticket))
{
    launch_queue_leave(queue, ticket);
    ticket->go = go;
    if (queue->launching_count < AT_ONCE && !list_first(&queue->waiting)) {
        launch(queue, ticket);
        return;
    }
    list_append(&queue->waiting, &ticket->link);
    if (!timer_is_set(&queue->timer))
        timer_set_after(&queue->timer, PATIENCE, give_up_waiting);
}

void launch_queue_leave(struct launch_queue *queue, struct launch_ticket *ticket)
{
    link_remove(&ticket->link);
    if (!list_first(&queue->waiting))
        timer_stop(&queue->timer);
    else if (ticket->is_launching)
        timer_set_after(&queue->timer, 0, admit);
    queue->launching_count -= ticket->is_launching;
    ticket->is_launching = false;
}
