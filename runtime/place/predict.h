/* The time of a placement, found by following one run as a session would make it. */
#ifndef TARE_PLACE_PREDICT_H
#define TARE_PLACE_PREDICT_H

#include "runtime/place/survey.h"

struct prediction {
    double seconds;
    double copied_bytes;
};

struct prediction predict_run(struct survey *survey, const struct course *course,
                              const placement *choices);
double predict_workload(struct survey *survey, const placement *choices);

#endif
