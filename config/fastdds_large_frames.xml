<?xml version="1.0" encoding="UTF-8"?>
<!-- For the camera driver's process: export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/this/file
     Fast DDS's own 512 kB of shared memory overflows under a large frame, and best effort never
     sends the lost part again. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_frames</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_frames" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_frames</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
