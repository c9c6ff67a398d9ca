rowkern_add_suite(ranks SOURCES team.c joined.c failures.c LIBRARIES objective_tests
                  DEVICES host sim:2 cuda LABELS threads)
