/* Tests of the library's inner parts, linked with its objects. */
#include "support/test.h"

void test_enter(void) {}

int main(void) { return tests_run(); }
