# No GPU is visible, since every list of them that is well formed would open contexts.
rowkern_add_suite(fuzz_texts SOURCES mutate.c settings.c readers.c parameters.c INTERNAL
                  LIBRARIES log_reader DEVICES host ENVIRONMENT CUDA_VISIBLE_DEVICES=)
target_compile_definitions(test_fuzz_texts PRIVATE WITH_CUDA=$<BOOL:${ROWKERN_WITH_CUDA}>)
rowkern_add_run(fuzz_texts_at_length host test_fuzz_texts LABELS fuzz full
                ENVIRONMENT CUDA_VISIBLE_DEVICES= ROWKERN_TEST_ROUNDS=20)
