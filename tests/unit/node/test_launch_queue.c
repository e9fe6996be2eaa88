#include "unit/unit.h"

#include "node/launch_queue.h"
#include "unit/net/rig.h"

static struct launch_ticket tickets[200];
static size_t launched;

static void go(struct launch_ticket *ticket)
{
    assert_ptr_equal(ticket, &tickets[launched++]);
}

TEST(starts_take_turns_and_one_that_hangs_blocks_nobody)
{
    struct launch_queue queue = {0};
    loop_init();
    for (size_t i = 0; i < ARRAY_LEN(tickets); i++)
        launch_queue_enter(&queue, &tickets[i], go);
    assert_int_equal(launched, 64);

    launch_queue_leave(&queue, &tickets[199]);
    launch_queue_leave(&queue, &tickets[3]);
    loop_turn();
    assert_int_equal(launched, 65);

    turn_until(launched == 199);
    for (size_t i = 0; i < ARRAY_LEN(tickets); i++)
        launch_queue_leave(&queue, &tickets[i]);
    assert_int_equal(queue.launching_count, 0);
    assert_false(timer_is_set(&queue.timer));
    loop_finish();
}
