/* The one name by which the rest of the library knows the features. */
#ifndef SDROB_FEATURES_ATTACH_H
#define SDROB_FEATURES_ATTACH_H

/* Fills rob_hooks. libsdrob-core.a has none.c in the place of this whole folder. */
void rob_attach_features(void);

#endif
