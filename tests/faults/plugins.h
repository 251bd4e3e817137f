/* Linked plugins for injecting faults. */
#ifndef TARE_TESTS_FAULTS_PLUGINS_H
#define TARE_TESTS_FAULTS_PLUGINS_H

#include <tare/plugin.h>

/* The mock "card0", with the injector before each of its functions that can fail. */
tare_status faulty_card_open(const tare_host *host, const tare_plugin **plugin,
                             tare_error *failure);

/* A "cpu" that takes every node and computes nothing. */
tare_status idle_cpu_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure);

#endif
