/* Everything that a file of cases includes. */
#ifndef CONFORMANCE_KIT_H
#define CONFORMANCE_KIT_H

#include <stdio.h>
#include <stdlib.h>

#include "conformance/case.h"
#include "conformance/kit/background.h"
#include "conformance/kit/busy.h"
#include "conformance/kit/data.h"
#include "conformance/kit/host_code.h"
#include "conformance/kit/kernels.h"
#include "conformance/kit/mirror.h"
#include "conformance/kit/objects.h"
#include "conformance/kit/opening.h"
#include "conformance/kit/process.h"
#include "conformance/kit/scale.h"

#endif
