#!/bin/sh
# RAUC has checked the bundle. The hypervisor checks the image in it, and chooses the slot.
[ "$1" = slot-install ] && exec /usr/bin/ravelin update "$RAUC_IMAGE_NAME"
