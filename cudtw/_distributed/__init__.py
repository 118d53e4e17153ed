"""What `cudtw.distributed` builds on."""
