#include "model/registration_own.h"

#include "model/registration_mark.h"

void registration_make_own(struct registration *registration, const char *agent_id)
{
    text_replace(&registration->id, registration_id(agent_id, REGISTRATION_OF_AGENT, registration->name,
                                                    registration->tags.items[0], 0));
    vec_each (check, &registration->checks)
        text_replace(&check->id,
                     registration_check_id(registration->id, check->definition.kind, check->name, 0));
    registration_mark(registration, agent_id, REGISTRATION_OF_AGENT);
}
