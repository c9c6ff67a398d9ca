/* The sections of the harness's own test. Included repeatedly. */
BENCH_SECTION("accidents", test_accidents, "cases that go wrong")
BENCH_SECTION("verdicts", test_verdicts, "made-up figures")
BENCH_SECTION("checks", test_checks, "right and wrong gradients")
