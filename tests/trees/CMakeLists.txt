# The learner. TREES links it, and INTERNAL shows its headers, as "trees/grow.h".
rowkern_add_suite(dataset TREES INTERNAL SOURCES dataset.c dataset_failures.c binning_reference.c)
rowkern_add_suite(dataset_ranks TREES SOURCES dataset_ranks.c binning_reference.c ../cluster/team.c
                  LIBRARIES ranks_part objective_tests DEVICES host LABELS threads)
foreach(device sim:2 cuda)
  rowkern_add_run(dataset_ranks ${device} test_dataset_ranks LABELS trees)
endforeach()
target_include_directories(test_dataset_ranks PRIVATE ${PROJECT_SOURCE_DIR}/src)

add_library(random_model OBJECT random_model.c)
target_link_libraries(random_model PUBLIC test_support)
rowkern_add_suite(predict TREES SOURCES predict.c LIBRARIES random_model LABELS threads
                  DEVICES cpu host sim:3 cuda cuda:0,0,0)
rowkern_add_suite(stored TREES SOURCES stored.c LIBRARIES random_model DEVICES host)
rowkern_add_run(stored_at_length host test_stored LABELS trees full ENVIRONMENT ROWKERN_TEST_ROUNDS=100)

rowkern_add_suite(exported TREES SOURCES exported.c LIBRARIES random_model DEVICES host)
get_source_file_property(json ${PROJECT_SOURCE_DIR}/src/trees/model/xgboost.c
                         TARGET_DIRECTORY rowkern_trees_objects COMPILE_DEFINITIONS)
target_compile_definitions(test_exported PRIVATE WITH_YYJSON=$<BOOL:${json}>
    PYTHON="$<IF:$<BOOL:${ROWKERN_TEST_PYTHON}>,${ROWKERN_TEST_PYTHON},${Python3_EXECUTABLE}>"
    SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/exported.py")
rowkern_add_suite(growth TREES INTERNAL SOURCES growth.c growth_sampling.c growth_scenarios.c
                  growth_cpu.c growth_problem.c growth_reference.c binning_reference.c)
rowkern_add_suite(growth_chain TREES INTERNAL SOURCES growth_chain.c growth_problem.c
                  binning_reference.c DEVICES host LABELS full)

add_library(training OBJECT training.c ../cluster/team.c)
target_link_libraries(training PUBLIC objective_tests)
set(training training random_model ranks_part objective_tests)
rowkern_add_suite(metrics TREES SOURCES metrics.c LIBRARIES ${training}
                  DEVICES cpu sim:1 sim:3 cuda cuda:0,0,0)
rowkern_add_suite(train TREES SOURCES train.c KERNELS log_cosh.h LIBRARIES ${training}
                  DEVICES host sim:3 cuda)
rowkern_add_suite(tree_settings TREES INTERNAL SOURCES settings.c DEVICES host)
rowkern_add_suite(one_model TREES SOURCES one_model.c LIBRARIES ${training}
                  DEVICES host sim:1 sim:3 cuda cuda:0,0,0)
rowkern_add_suite(same_model TREES SOURCES same_model.c LIBRARIES ${training}
                  DEVICES cpu:avx512 sim:2 cuda)
rowkern_add_run(one_model_all_faults sim:1 test_one_model LABELS trees full ENVIRONMENT EVERY_CALL=1)
rowkern_add_suite(tree_streaming TREES SOURCES streaming.c LIBRARIES random_model DEVICES sim:1 cuda)
