tare_add_test(placement SOURCES placement_test.c LIBRARIES test-cards)
