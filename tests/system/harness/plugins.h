/* Putting plugins where Weir finds them, and asking what it made of them. */
#ifndef SYSTEM_HARNESS_PLUGINS_H
#define SYSTEM_HARNESS_PLUGINS_H

#include <weir/weir.h>

#include "system/fixtures/plugin.h"

/* The folder that WEIR_PLUGIN_PATH names when a test starts, and the file of the plugin `name` in it. */
const char *plugin_folder(void);
const char *plugin_path(const char *name);

/* The fixture plugin as built. */
const char *fixture_file(void);

/* Copies the fixture plugin to `path`, and opens it to reach its controls. Weir has not seen it yet. */
fixture *fixture_at(const char *path);

/* The same in the plugin folder, with the required entries only or with the optional ones too. */
fixture *minimal_fixture(const char *name);
fixture *complete_fixture(const char *name);

/* Shadows the build's plugins other than cpu with empty files, so that real devices cannot change a result. */
void hide_real_backends(void);

/* What weir_backend_list says of the file at `path`, which it must visit exactly once. */
weir_backend_info listing_of(const char *path);

bool is_mapped(const char *path);

/* Every device is closed, and all that was allocated or loaded has been given back. */
void expect_all_returned(fixture *plugin);

#endif
