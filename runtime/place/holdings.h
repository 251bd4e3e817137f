/* The last part of a survey: forming holdings, and applying pins. */
#ifndef TARE_PLACE_HOLDINGS_H
#define TARE_PLACE_HOLDINGS_H

#include "runtime/place/survey.h"

tare_status survey_holdings(struct survey *survey);

#endif
