#pragma once

// Includes the whole public API.

#include "feedline/array.h"
#include "feedline/error.h"
#include "feedline/gpu_memory.h"
#include "feedline/loader.h"
#include "feedline/op.h"
#include "feedline/prepare.h"
#include "feedline/random.h"
#include "feedline/sample.h"
#include "feedline/sampler.h"
#include "feedline/source.h"
#include "feedline/value.h"
