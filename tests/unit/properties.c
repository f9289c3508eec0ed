/* Tests the mending of what a plugin says of a device. */
#include "loader/properties.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/test.h"

static const char *const addresses[][2] = {
    {"0000:3B:00.0", "0000:3b:00.0"},
    {"00000000:C1:1F.7", "0000:c1:1f.7"},
    {"10000:1:2.3", "10000:01:02.3"},
    {"3b:00.1", "0000:3b:00.1"},
    {"0000:3b:00", ""},
    {"0000:100:00.0", ""},
    {"0000:3b:20.0", ""},
    {"0000:3b:00.0/../x", ""},
    {"0:0:0:0.0", ""},
    {"", ""},
};

TEST_ROWS(pci_address_has_one_form, sizeof addresses / sizeof *addresses) {
  weir_device_info info = {.numa_node = -7};
  (void)snprintf(info.pci_address, sizeof info.pci_address, "%s", addresses[row][0]);
  properties_normalise(&info, 1, "/nonexistent");
  EXPECT(!strcmp(info.pci_address, addresses[row][1]), "it became \"%s\"", info.pci_address);
  EXPECT_EQUAL(-1, info.numa_node);
}

TEST(numa_node_comes_from_the_pci_address_unless_the_plugin_gives_it) {
  char folder[] = "/tmp/weir-pci-XXXXXX";
  EXPECT(mkdtemp(folder) && chdir(folder) == 0 && mkdir("0000:3b:00.0", 0700) == 0, "no folder");
  FILE *file = fopen("0000:3b:00.0/numa_node", "w");
  EXPECT(file && fputs("12\n", file) >= 0 && fclose(file) == 0, "no file");
  weir_device_info found = {.numa_node = -1, .pci_address = "3B:00.0"};
  weir_device_info given = {.numa_node = 0, .pci_address = "3B:00.0"};
  properties_normalise(&found, 1, folder);
  properties_normalise(&given, 1, folder);
  EXPECT(unlink("0000:3b:00.0/numa_node") == 0 && rmdir("0000:3b:00.0") == 0 && rmdir(folder) == 0, "not removed");
  EXPECT_EQUAL(12, found.numa_node);
  EXPECT_EQUAL(0, given.numa_node);
}

TEST(texts_end_and_the_alignment_is_a_power_of_two) {
  static const uint32_t alignments[][2] = {{0, 0}, {1, 1}, {48, 64}, {4096, 4096}, {UINT32_MAX, 1U << 31}};
  for (size_t i = 0; i < sizeof alignments / sizeof *alignments; i++) {
    weir_device_info info = {.range_alignment = alignments[i][0]};
    memset(info.architecture, 'a', sizeof info.architecture);
    memset(info.pci_address, 'a', sizeof info.pci_address);
    properties_normalise(&info, 1, "/nonexistent");
    EXPECT_EQUAL(alignments[i][1], info.range_alignment);
    EXPECT_EQUAL(sizeof info.architecture - 1, strlen(info.architecture));
    EXPECT_EQUAL(0, info.pci_address[0]);
  }
}

/* Of device 1. */
static const struct {
  uint32_t count;
  uint8_t capability, peers, expected_capability, expected_peers;
} reaches[] = {
    {3, 1, 0, 1, 0x5}, {3, 0, 0, 0, 0}, {3, 0, 0x4, 1, 0x4}, {3, 1, 0x3, 1, 0x1}, {3, 1, 0x2, 0, 0}, {2, 0, 0xfc, 0, 0},
};

TEST_ROWS(peers_and_their_capability_agree, sizeof reaches / sizeof *reaches) {
  weir_device_info info = {
      .index = 1, .capabilities = reaches[row].capability ? WEIR_CAP_PEER_COPY : 0, .peers = {reaches[row].peers}};
  properties_normalise(&info, reaches[row].count, "/nonexistent");
  EXPECT_EQUAL(reaches[row].expected_capability, info.capabilities == WEIR_CAP_PEER_COPY);
  EXPECT_EQUAL(reaches[row].expected_peers, info.peers[0]);
}
