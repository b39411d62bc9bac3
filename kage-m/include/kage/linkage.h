/* Gives the declarations between these two marks C's linkage in C++. */
#ifndef KAGE_LINKAGE_H
#define KAGE_LINKAGE_H

#ifdef __cplusplus
#define KAGE_BEGIN_C extern "C" {
#define KAGE_END_C }
#else
#define KAGE_BEGIN_C
#define KAGE_END_C
#endif

#endif
