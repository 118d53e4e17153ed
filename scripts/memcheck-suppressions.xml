<?xml version="1.0" encoding="utf-8"?>
<ComputeSanitizerOutput>
  <record>
    <kind>Api</kind>
    <what>
      <api>cuGetProcAddress_v2</api>
      <result>1</result>
    </what>
  </record>
</ComputeSanitizerOutput>
