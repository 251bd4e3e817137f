tare_add_test(support SOURCES cache_test.c ../common.c LIBRARIES tare Threads::Threads)
